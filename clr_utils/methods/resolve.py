"""Turning a method's name and a few choices into all of its settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from clr_utils.errors import check_name
from clr_utils.methods import method_class
from clr_utils.models.backbones import check_backbone
from clr_utils.models.vresnet import Shape, full_shape, is_vresnet


def resolve(
    method: str,
    backbone: str,
    choices: Mapping[str, Any],
    data_defaults: Mapping[str, Any] | None = None,
    also_valid: Sequence[str] = (),
) -> dict[str, Any]:
    """Every setting of the method and its backbone.

    Later sources win: the method's defaults, the data's, the backbone's, the recipe, `choices`.
    """
    kind = method_class(method)
    check_backbone(backbone)
    shaped = is_vresnet(backbone)
    valid = ["recipe", *kind.Settings.names(), *(Shape.names() if shaped else ()), *also_valid]
    for name in choices:
        check_name("setting", name, valid)
    recipe = choices.get("recipe", "default")
    check_name("recipe", recipe, ["default", *kind.recipes])
    values = {
        **kind.defaults,
        **(data_defaults or {}),
        **({"size": 32} if shaped else {}),
        **kind.recipes.get(recipe, {}),
        **choices,
    }
    shape = full_shape(backbone, Shape.pick(values)).as_json() if shaped else {}
    return {"recipe": recipe, **kind.Settings.pick(values).as_json(), **shape}
