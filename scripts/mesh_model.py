"""Write the default reenact model's file. It has no weights: it holds the settings that choose the mesh."""

from calotype.engine.config.resolve import resolve
from calotype.engine.storage.model_file import encode_model, header_for
from calotype.recipes.reenact.models import MODELS
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.settings import ReenactSettings
from calotype.recipes.reenact.training import Reenact

if __name__ == "__main__":
    (default,) = MODELS
    model = ReenactModel(resolve(ReenactSettings, {"network.kind": "mesh"}), {})
    origin = "not trained: geometry on MediaPipe's face mesh, which is fetched at first use"
    default.file.write_bytes(encode_model(header_for(Reenact, model, origin=origin, licence=default.licence), {}))
