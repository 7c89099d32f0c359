"""How real the drawn faces look, whether they have the attributes asked for, and what edits do."""

import logging
import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer, Scores
from calotype.errors import CalotypeError
from calotype.nn.distances import frechet_distance, kernel_distance
from calotype.nn.metrics import l1
from calotype.nn.pictures import signed_from_pixels
from calotype.recipes.face.data import Example, Faces
from calotype.recipes.face.features import Extractor, Features, Probe
from calotype.recipes.face.networks.labels import opposite
from calotype.recipes.face.prediction import FaceModel

log = logging.getLogger(__name__)


class FaceScorer(Scorer[FaceModel]):
    """Draws one face under the labels of each held-out image, and edits that image.

    Validation leaves out the probe, whose features would cost more than the rest together.
    """

    main_score = "fid"
    higher_is_better = False

    def __init__(self, model: FaceModel, samples: Samples, *, in_training: bool) -> None:
        super().__init__(model, samples, in_training=in_training)
        assert isinstance(samples, Faces)
        self.faces, evaluation = samples, model.settings.evaluation
        self.backbone = self._extractor("backbone", evaluation.backbone, evaluation.backbone_size)
        # An adjuster that does not learn would get the same scores at every validation.
        self.scores_edits = model.adjuster is not None and not (in_training and model.adjuster.needs_meshes)
        self.probe_backbone = None
        if not in_training and samples.training:
            name, size = evaluation.probe_backbone, evaluation.probe_size
            same = (name, size) == (evaluation.backbone, evaluation.backbone_size)
            self.probe_backbone = self.backbone if same else self._extractor("probe_backbone", name, size)
        self._real_features: dict[tuple[Extractor, Faces], tuple[Features, Tensor]] = {}

    def measure(self, batch: Example) -> dict[str, Tensor]:
        model, labels = self.model, batch.labels
        images, length = signed_from_pixels(batch.image, labels.dtype), model.settings.network.noise
        noise = [np.random.default_rng(index).standard_normal(length) for index in batch.position.tolist()]
        with model.inference():
            drawn = model.sample(model.runtime.move(torch.from_numpy(np.stack(noise))), labels)
            output = model.discriminator(images)
        rows = {"position": batch.position, "labels": labels > 0.5, "reading": output.attributes > 0}
        if self.backbone:
            features = self.backbone(_as_saved(drawn))
            rows["features"] = features.pooled
        if self.probe_backbone:
            if self.probe_backbone is not self.backbone:
                features = self.probe_backbone(_as_saved(drawn))
            rows["drawn"] = self._probe.read(features.spatial)
        if self.scores_edits:
            rows |= self._measure_edits(images, labels)
        for reader in ("reading", "drawn"):  # For the rows by example; the scores are balanced by attribute.
            if reader in rows:
                rows[f"{reader}_agreement"] = (rows[reader] == rows["labels"]).double().mean(1)
        return rows

    def summarise(self, rows: dict[str, Tensor]) -> Scores:
        labels, positions = rows["labels"], rows["position"]
        scores: dict[str, float] = {}
        real: dict[str, float] = {}
        details: dict[str, Any] = {}
        if self.backbone and len(labels) > 1:
            details["backbone"] = self.backbone.name
            held_out = self._real(self.backbone, self.faces)[0].pooled[positions]
            scores |= _distances(rows["features"], held_out)
            if self.probe_backbone:
                features, readable = self._real(self.backbone, self._probe_faces)
                real |= _distances(features.pooled[readable][: len(labels)], held_out)
        if self.probe_backbone:
            details["probe"] = self.probe_backbone.name
            read = self._probe.read(self._real(self.probe_backbone, self.faces)[0].spatial[positions])
            scores |= self._by_attribute("accuracy", _balanced_accuracy(rows["drawn"], labels))
            real |= self._by_attribute("accuracy", _balanced_accuracy(read, labels))
            if "edited" in rows:
                scores |= self._by_attribute("flip_rate", _share_among(rows["edited"] != labels, read == labels))
        if "flip_distance" in rows:
            scores |= self._by_attribute("flip_distance", rows["flip_distance"].double().mean(0))
            scores["keep_distance"] = rows["keep_distance"].double().mean().item()
        scores |= self._by_attribute("reading_accuracy", _balanced_accuracy(rows["reading"], labels))
        return Scores(scores, {"real": real} if real else {}, len(labels), details)

    def _measure_edits(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        with self.model.inference():
            seen = self.model.look(images)

        def edit(targets: Tensor) -> Tensor:
            with self.model.inference():
                return self.model.adjust(images, targets, seen)

        rows = {"keep_distance": l1(edit(labels), images)}
        distances, readings = [], []
        for column in range(labels.shape[1]):
            edited = edit(opposite(labels, column))
            distances.append(l1(edited, images))
            if self.probe_backbone:
                features = self.probe_backbone(_as_saved(edited))
                readings.append(self._probe.read(features.spatial)[:, column])
        rows["flip_distance"] = torch.stack(distances, 1)
        if readings:
            rows["edited"] = torch.stack(readings, 1)
        return rows

    def _extractor(self, key: str, name: str, size: int) -> Extractor | None:
        try:
            return Extractor(name, size, self.model.runtime)
        except CalotypeError as error:
            remedy = f"{error} Choose it with --set evaluation.{key}=NAME."
            if not self.in_training:
                raise CalotypeError(remedy) from error
            log.warning("FID and KID are left out. %s", remedy)
            return None

    def _real(self, extractor: Extractor, faces: Faces) -> tuple[Features, Tensor]:
        if (extractor, faces) not in self._real_features:
            self._real_features[extractor, faces] = extractor.of_split(faces)
        return self._real_features[extractor, faces]

    @cached_property
    def _probe_faces(self) -> Faces:
        items, settings = self.faces.training, self.model.settings
        order = np.random.default_rng(0).permutation(len(items))[: settings.evaluation.probe_images]
        return Faces([items[index] for index in order], settings)

    @cached_property
    def _probe(self) -> Probe:
        assert self.probe_backbone is not None
        features, readable = self._real(self.probe_backbone, self._probe_faces)
        labels = torch.from_numpy(np.stack([item.labels for item in self._probe_faces.items]))
        return Probe.fit(features.spatial[readable], labels[readable], self.probe_backbone.least_spread)

    def _by_attribute(self, metric: str, values: Tensor) -> dict[str, float]:
        """The mean and each attribute's own value. One that the split cannot give is left out."""
        scores = {metric: values.nanmean().item()}
        for attribute, value in zip(self.model.attributes, values.tolist(), strict=True):
            scores["_".join([metric, *attribute.lower().split()])] = value
        return {name: value for name, value in scores.items() if not math.isnan(value)}


def _as_saved(images: Tensor) -> Tensor:
    """From -1..1 to the 256 levels in 0..1 that a file would hold."""
    return ((images + 1) * 127.5).round() / 255


def _distances(features: Tensor, real: Tensor) -> dict[str, float]:
    if len(features) < 2:
        return {}
    return {"fid": frechet_distance(features, real), "kid": kernel_distance(features, real)}


def _share_among(events: Tensor, chosen: Tensor) -> Tensor:
    return (events & chosen).double().sum(0) / chosen.sum(0)


def _balanced_accuracy(read: Tensor, labels: Tensor) -> Tensor:
    return (_share_among(read, labels) + _share_among(~read, ~labels)) / 2
