"""A page for each kind of model. Each module has a `TITLE`, and a `build` that lays the page out."""

from types import ModuleType
from typing import Any

from calotype.engine.model import Model
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.depth.prediction import DepthModel
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.web.pages import deblur, depth, face, font, plain, reenact

_PAGES = {DeblurModel: deblur, DepthModel: depth, FaceModel: face, FontModel: font, ReenactModel: reenact}


def page_for(model: Model[Any]) -> ModuleType:
    return next((page for kind, page in _PAGES.items() if isinstance(model, kind)), plain)
