"""Set the repository's URL in `_config.yml`, the manual and each notebook's set-up cell."""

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
    for file in (config, *root.glob("README.md"), *root.glob("book/running.md")):
        file.write_bytes(file.read_bytes().replace(f" {old}".encode(), f" {url}".encode()))
    for file in (*root.glob("notebooks/*.ipynb"), *root.glob("notebooks/text/*.md")):
        line = rb'(REPOSITORY = \\?")[^"\\]*'
        file.write_bytes(re.sub(line, rb"\g<1>" + url.encode(), file.read_bytes()))


if __name__ == "__main__":
    set_url(" ".join(sys.argv[1:]))
