"""The built book, as files and in a browser."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlsplit

import nbformat
import pytest
import yaml
from browser import visiting
from pages import NOTEBOOKS, ROOT, blocks, every_notebook

from book import build
from clr_utils.chapters import profiles

_TOC = yaml.safe_load((ROOT / "_toc.yml").read_bytes())
PAGES = [_TOC["root"], *(page["file"] for part in _TOC["parts"] for page in part["chapters"])]
RAW = r"\$[^$\n]+\$|\\[a-zA-Z]{2,}|\\[(\[]|\*\*|\]\(|\{\{|`"
"""Maths or Markdown that was left unrendered."""


def solutions(notebook):
    cells = nbformat.read(notebook, 4).cells
    return [code for cell in cells if "<details>" in cell.source for code in blocks(cell.source)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The whole book at the smoke profile, with each chapter's solutions run after it."""
    out, execute_notebook = tmp_path_factory.mktemp("book"), build.execute_notebook

    def with_solutions(notebook, *arguments):
        longer = nbformat.read(notebook, 4)
        for code in solutions(notebook):
            longer.cells.append(nbformat.v4.new_code_cell(code, metadata={"tags": ["remove-cell"]}))
        nbformat.write(longer, out / notebook.name)
        execute_notebook(out / notebook.name, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "execute_notebook", with_solutions)
        patch.setenv("CLR_DATA", str(out / "no data"))
        build.build("smoke", None, out / "runs", out)
    return out


@every_notebook
def test_a_chapters_page(notebook, site):
    page = (site / "_build/html/notebooks" / f"{notebook.stem}.html").read_text("utf-8")
    figures = re.findall(r'<img alt="([^"]*)"[^>]* src="../_images', page)
    assert len(figures) >= 3 and not any("_images" in alt for alt in figures)
    assert f"/blob/main/notebooks/{notebook.name}" in page and "colab.research.google.com" in page
    assert page.count("<summary>Solution</summary>") == len(solutions(notebook)) == 3
    assert not re.search(r'<(script|img|link)[^>]* (src|href)="https?:', page)


def test_the_site_has_no_raw_markup_or_paths_of_this_machine(site):
    for file in (site / "_build/html").rglob("*.*"):
        if file.suffix in (".html", ".ipynb") and "_static" not in file.parts:
            text = file.read_text("utf-8")
            assert str(site) not in text and str(ROOT) not in text, file
            assert file.suffix != ".html" or "{{ " not in text, file


def test_a_rebuild_executes_only_what_changed(site, tmp_path, monkeypatch):
    executed = []
    monkeypatch.setattr(build, "execute_notebook", lambda file, *_: executed.append(file.stem))
    cache = shutil.copytree(site / "_build" / "executed", tmp_path / "cache")
    copies = [Path(shutil.copy(notebook, tmp_path)) for notebook in NOTEBOOKS]
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert executed == []

    copies[1].write_text(copies[1].read_text("utf-8") + "\n", "utf-8")
    reference = shutil.copytree(profiles.REFERENCE, tmp_path / "reference")
    next(reference.glob("cifar100-10_*")).unlink()
    monkeypatch.setattr(profiles, "REFERENCE", reference)
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert sorted(executed) == ["01_forgetting", "02_clr_layer", "04_clr_cifar100", "11_no_oracle"]


@pytest.fixture(scope="module")
def visitor(site):
    with visiting(site / "_build" / "html") as visitor:
        yield visitor


@pytest.mark.parametrize("name", PAGES)
def test_a_page_in_a_phones_browser(name, visitor, site):
    page = visitor.open(f"{name}.html", width=390)
    assert visitor.faults == []
    assert page.eval_on_selector_all("img", "all => all.filter(i => !i.naturalWidth).length") == 0
    assert page.locator("article img:not([alt]), article img[alt='']").count() == 0
    assert page.locator(".math").count() == page.locator(".math mjx-container").count()
    assert page.locator("[data-mjx-error], [data-mml-node=mtext][fill=red]").count() == 0
    assert re.findall(RAW, visitor.prose()) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for link in set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)")):
        if link.startswith(visitor.url):
            target = site / "_build/html" / unquote(urlsplit(link).path).lstrip("/")
            anchor = unquote(urldefrag(link).fragment)
            assert target.is_file(), link
            assert not anchor or f'id="{anchor}"' in target.read_text("utf-8"), link


def test_the_slider_moves_the_maps(visitor):
    slider = visitor.open("notebooks/03_feature_maps.html").locator(".clr-slider").first
    reprogrammed = slider.get_by_alt_text("the reprogrammed map").first
    words, picture = slider.inner_text(), reprogrammed.screenshot()
    slider.get_by_label("Training step").press("End")
    assert slider.inner_text() != words and reprogrammed.screenshot() != picture


def test_search_leads_to_a_chapter(visitor):
    page = visitor.open("book/index.html")
    page.keyboard.press("Control+k")
    page.keyboard.type("Fisher\n")
    page.locator("#search-results a[href*='05_baselines']").first.click()
    page.wait_for_url("**/05_baselines.html*")
    assert visitor.faults == []
