"""ESPN with one set of BatchNorm layers for all tasks, and so able to forget.

The VResNet paper reports forgetting under ESPN, and does not say whose norm layers a task uses.
Here a task owns its masks, its choice of channels and its head. The scales, shifts and statistics
go on training from one task to the next.
"""

from clr_utils.methods.espn import ESPN


class SharedNorms(ESPN):
    isolated = False

    def prepare(self) -> list[str]:
        return [name for name in super().prepare() if name.endswith(".alive")]
