"""The methods, by name. A method's module is imported when it is asked for."""

from typing import TYPE_CHECKING

from clr_utils._util.errors import check_name

if TYPE_CHECKING:
    from clr_utils.methods.base import Method

METHODS = {
    name: f"clr_utils.methods.{place}"
    for name, place in {
        "clr": "clr:CLR",
        "bn-only": "bn_only:BatchNormOnly",
        "linear": "linear:LinearProbe",
        "clr-full": "clr_variants:Full",
        "clr-reduced": "clr_variants:Reduced",
        "clr-mixed": "clr_variants:Mixed",
        "clr-ridge": "clr_ridge:CLRRidge",
        "lora": "lora:LoRA",
        "head2toe": "head2toe:Head2Toe",
        "ccll": "ccll:CCLL",
        "eft": "eft:EFT",
        "supsup": "supsup:SupSup",
        "psp": "psp:PSP",
        "confit": "confit:ConFiT",
        "packnet": "packnet:PackNet",
        "espn": "espn:ESPN",
        "espn-shared": "espn_shared:SharedNorms",
        "sgd": "sgd:SGD",
        "sgd-ll": "sgd_ll:LastLayer",
        "ewc": "ewc:EWC",
        "online-ewc": "ewc:OnlineEWC",
        "si": "si:SI",
        "lwf": "lwf:LwF",
        "er": "er:ER",
        "icarl": "icarl:ICaRL",
        "rps": "rps:RPS",
        "ranpac": "ranpac:RanPAC",
        "finetune": "finetune:FineTune",
        "scratch": "scratch:Scratch",
        "joint": "joint:Joint",
    }.items()
}


def method_class(name: str) -> "type[Method]":
    """A method from `METHODS`, or the reader's own: FILE.py:Class, or module:Class."""
    if ":" not in str(name):
        check_name("method", name, METHODS, "FILE.py:Class")
    from clr_utils.methods.finding import class_at

    return class_at(METHODS.get(name, name))


def short_name(name: str) -> str:
    """What a method is called, wherever its code is kept."""
    return name.rpartition(":")[2]
