"""The papers' own figures.

`clr_*` tables are from Ge et al., "CLR: Channel-wise Lightweight Reprogramming for Continual
Learning" (2023). `vresnet_*` tables are from Gaur and Pandey, "Efficient and Effective
Architecture in Continual Learning Through Various ResNets" (2024).
"""

from pathlib import Path

import pandas as pd

from clr_utils.errors import check_name

TABLES = {file.stem: file for file in sorted(Path(__file__).with_name("papers").glob("*.csv"))}


def published(table: str) -> pd.DataFrame:
    """One of the papers' tables, as printed, indexed by its first column."""
    check_name("table", table, TABLES)
    return pd.read_csv(TABLES[table], index_col=0)
