"""The published networks that find a face and its points. This module imports without torch."""

from calotype.media.weights.downloads import Download, NamedFiles

YUNET = NamedFiles(
    name="yunet",
    about="finds faces, turned, tilted and small ones too",
    licence="MIT",
    downloads=(
        Download(
            "https://huggingface.co/opencv/face_detection_yunet/resolve/3cc26e7f1014a5ee5d74a42acee58bafc9d0a310/"
            "face_detection_yunet_2023mar.onnx",
            232_589,
            "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
        ),
    ),
)

FACE_LANDMARKER = NamedFiles(
    name="face-landmarker",
    about="MediaPipe's mesh of 478 points on a face",
    licence="Apache-2.0",
    downloads=(
        Download(
            "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/"
            "face_landmarker.task",
            3_758_596,
            "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff",
        ),
    ),
)
