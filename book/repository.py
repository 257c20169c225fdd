"""Set the repository's URL in `_config.yml` and in each notebook's Colab set-up cell."""

import re
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]


def set_url(url: str, root: Path = ROOT) -> None:
    url = url.strip().rstrip("/").removesuffix(".git")
    if not re.fullmatch(r"https://github\.com/[\w.-]+/[\w.-]+", url):
        sys.exit("Colab opens notebooks from GitHub: give https://github.com/OWNER/NAME.")
    config = root / "_config.yml"
    old = yaml.safe_load(config.read_bytes())["repository"]["url"]
    config.write_bytes(config.read_bytes().replace(f"url: {old}".encode(), f"url: {url}".encode()))
    for notebook in (root / "notebooks").glob("*.ipynb"):
        line = rb'(?<=REPOSITORY = \\")[^"\\]*'
        notebook.write_bytes(re.sub(line, url.encode(), notebook.read_bytes()))


if __name__ == "__main__":
    set_url(" ".join(sys.argv[1:]))
