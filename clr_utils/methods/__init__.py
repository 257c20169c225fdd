"""The methods, by name. A method's module is imported when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from clr_utils.errors import check_name

if TYPE_CHECKING:
    from clr_utils.methods.base import Method

METHODS = {
    "clr": "clr_utils.methods.clr:CLR",
    "bn-only": "clr_utils.methods.bn_only:BatchNormOnly",
    "linear": "clr_utils.methods.linear:LinearProbe",
    "espn": "clr_utils.methods.espn:ESPN",
    "packnet": "clr_utils.methods.packnet:PackNet",
    "finetune": "clr_utils.methods.finetune:FineTune",
    "scratch": "clr_utils.methods.scratch:Scratch",
    "joint": "clr_utils.methods.joint:Joint",
    "sgd": "clr_utils.methods.sgd:SGD",
}


def method_class(name: str) -> "type[Method]":
    check_name("method", name, METHODS)
    module, _, attribute = METHODS[name].partition(":")
    return getattr(import_module(module), attribute)
