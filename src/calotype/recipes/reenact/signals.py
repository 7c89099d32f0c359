"""What the face mesh says of a result: whether it moves as its driver does, and keeps its own shape."""

import numpy as np

from calotype.media.faces import landmarks
from calotype.media.faces.landmarks import Placement, span

STILL = {"mouth": 0.015, "eyes": 0.008, "yaw": 2.0, "roll": 2.0}
"""A driver whose signal has a smaller standard deviation hardly moves it: in eye distances, then in degrees."""


def signals(points: np.ndarray) -> dict[str, np.ndarray]:
    """Each of the four signals over frames x 478 x 3 points."""
    eyes, cheeks = span(points, landmarks.EYE_CORNERS), span(points, landmarks.CHEEKS)
    eye_distance = np.linalg.norm(eyes, axis=1)
    lids = (points[:, landmarks.LOWER_LIDS] - points[:, landmarks.UPPER_LIDS])[:, :, landmarks.LID_MIDDLE]
    return {
        "mouth": np.linalg.norm(span(points, landmarks.LIPS_INNER), axis=1) / eye_distance,
        "eyes": np.linalg.norm(lids, axis=2).mean(1) / eye_distance,
        "yaw": np.degrees(np.arcsin(cheeks[:, 2] / np.linalg.norm(cheeks, axis=1))),
        "roll": np.degrees(np.arctan2(eyes[:, 1], eyes[:, 0])),
    }


def following(driver: np.ndarray, result: np.ndarray) -> dict[str, float]:
    """The correlation and the ratio of standard deviations, for each signal that the driver moves."""
    scores = {}
    asked, shown = signals(driver), signals(result)
    for name, least in STILL.items():
        if asked[name].std() >= least:
            amplitude = shown[name].std() / asked[name].std()
            scores[f"{name}_correlation"] = np.corrcoef(asked[name], shown[name])[0, 1] if amplitude > 1e-6 else 0.0
            scores[f"{name}_amplitude"] = amplitude
    return {name: float(score) for name, score in scores.items()}


def shape_drift(source: np.ndarray, result: np.ndarray) -> float:
    """The RMS distance, in eye distances, between two faces' skull points once they are laid on each other."""
    errors = (Placement.fit(source, result).undo(result) - source)[landmarks.SKULL]
    return float(np.sqrt(np.square(errors).sum(1).mean()) / np.linalg.norm(span(source, landmarks.EYE_CORNERS)))
