"""The built book, as files and in a browser."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlsplit

import nbformat
import pytest
import yaml
from browser import visiting
from pages import COLAB, NOTEBOOKS, ROOT, every_notebook, solutions

from book import build
from clr_utils import Learner
from clr_utils.experiments.sweeps import notebook as sweeps_notebook

_TOC = yaml.safe_load((ROOT / "_toc.yml").read_bytes())
PAGES = [_TOC["root"], *(page["file"] for part in _TOC["parts"] for page in part["chapters"])]
RAW = r"\$[^$\n]+\$|\\[a-zA-Z]{2,}|\\[(\[]|\*\*|\]\(|\{\{|`"
"""Maths or Markdown that was left unrendered."""
CUT_OFF = """() => [...document.querySelectorAll(
  'article :is(table, img, .math svg, pre)'
)].filter(e => {
  if (e.getBoundingClientRect().right <= 392 && e.scrollWidth <= e.clientWidth + 2) return false;
  for (; e; e = e.parentElement) if (e.previousElementSibling?.matches('.scroll-cue')) return false;
  return true;
})"""
"""What runs past a phone's edge, with nothing to say that it scrolls."""
NARROWED = "all => all.filter(e => e.offsetWidth < e.parentElement.clientWidth - 2).length"
VERSIONS = """import sys, IPython, pandas, torch
print(sys.version[:4], IPython.__version__, pandas.__version__, torch.__version__[:4])"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The whole book at the smoke profile, with each chapter's solutions run after it.

    After `make colab`, the kernels have Colab's Python and libraries.
    """
    out, execute_notebook = tmp_path_factory.mktemp("book"), build.execute_notebook

    def with_solutions(notebook, *arguments):
        longer = nbformat.read(notebook, 4)
        for code in solutions(notebook):
            longer.cells.append(nbformat.v4.new_code_cell(code, metadata={"tags": ["remove-cell"]}))
        longer.cells.append(nbformat.v4.new_code_cell(VERSIONS, metadata={"tags": ["remove-cell"]}))
        nbformat.write(longer, out / notebook.name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JUPYTER_PATH", str(COLAB / "share" / "jupyter"))
            execute_notebook(out / notebook.name, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "execute_notebook", with_solutions)
        patch.setenv("CLR_DATA", str(out / "no data"))
        patch.setenv("OMP_NUM_THREADS", "1")  # and so one chapter at a time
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


@pytest.mark.skipif(not (COLAB / ".installed").exists(), reason="needs make colab")
def test_the_chapters_ran_with_colabs_libraries(site):
    executed = [nbformat.read(file, 4) for file in site.glob("_build/executed/smoke/*/*.ipynb")]
    printed = [each.cells[-1].outputs[0].text for each in executed]
    assert printed == ["3.13 7.34.0 2.2.3 2.11\n"] * len(NOTEBOOKS)


@every_notebook
def test_a_downloaded_chapter_obeys_its_parameters_cell(notebook, site):
    downloaded = nbformat.read(site / "_build/html/_sources/notebooks" / notebook.name, 4)
    code = "\n".join(cell.source for cell in downloaded.cells if cell.cell_type == "code")
    assert re.findall(r"^(profile|runs|seed) =", code, re.M) == ["profile", "seed", "runs"]
    assert downloaded.metadata["accelerator"] == "GPU"


def test_chapter_12_keeps_the_readers_model(site):
    (folder,) = (site / "runs").glob("my-model-*/")
    assert len(Learner.load(folder, "cpu").tasks) == 2


def test_the_site_has_no_raw_markup_or_paths_of_this_machine(site):
    for file in (site / "_build/html").rglob("*.*"):
        if file.suffix in (".html", ".ipynb", ".md") and "_static" not in file.parts:
            text = file.read_text("utf-8")
            assert str(site) not in text and str(ROOT) not in text, file
            assert file.suffix == ".ipynb" or "{{ " not in text, file


def test_a_rebuild_executes_only_what_changed(site, tmp_path, monkeypatch):
    executed = []
    monkeypatch.setattr(build, "execute_notebook", lambda file, *_: executed.append(file.stem))
    cache = shutil.copytree(site / "_build" / "executed", tmp_path / "cache")
    copies = [Path(shutil.copy(notebook, tmp_path)) for notebook in NOTEBOOKS]
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert executed == []

    copies[1].write_text(copies[1].read_text("utf-8") + "\n", "utf-8")
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert executed == ["02_clr_layer"]

    package = shutil.copytree(sweeps_notebook.PACKAGE, tmp_path / "package")
    next(package.glob("experiments/reference/*.json")).unlink()
    monkeypatch.setattr(sweeps_notebook, "PACKAGE", package)
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert len(executed) == 1 + len(NOTEBOOKS)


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
    page.eval_on_selector_all("article details", "all => all.forEach(d => d.open = true)")
    page.wait_for_function(f"!({CUT_OFF})().length", timeout=10_000)
    assert page.eval_on_selector_all("div.math mjx-container", NARROWED) == 0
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


@pytest.mark.parametrize("chapter", ["05_baselines", "08_espn"])
def test_a_slider_of_figures_shows_one_at_a_time(chapter, visitor):
    book = visitor.open(f"notebooks/{chapter}.html").locator(".clr-flipbook").first
    first = book.locator("img:visible").get_attribute("alt")
    book.locator("input").press("End")
    last = book.locator("img:visible")
    assert last.get_attribute("alt") != first
    assert last.get_attribute("data-value") == book.locator("output").inner_text()


@pytest.mark.parametrize(
    ("words", "section"),
    [
        ("Fisher", "elastic-weight-consolidation"),
        ("94.2", "targets"),
        ("batch normalization", "batchnorm-forgets-too"),
        ("papermill", "in-batch"),
    ],
)
def test_search_lands_on_a_section_and_marks_the_words(words, section, visitor):
    page = visitor.open("notebooks/10_pooling.html", width=390)
    page.locator(".bd-header-article .search-button").click()
    page.keyboard.type(f"{words}\n")
    page.locator("#search-results a").first.click()
    page.locator("section:target .highlighted").first.wait_for(state="attached")
    assert urldefrag(page.url).fragment == section and visitor.faults == []


def test_a_figure_can_be_enlarged_and_the_drawer_closes(visitor):
    page = visitor.open("notebooks/10_pooling.html", width=390)
    page.locator("img.enlargeable").first.click()
    assert page.locator("dialog.enlarged img").bounding_box()["width"] >= 800
    page.keyboard.press("Escape")
    page.locator(".bd-header-article .secondary-toggle").click()
    page.locator("dialog[open] a[href='#exercises']").click()
    assert page.locator("dialog[open]").count() == 0


def test_a_link_to_a_claim_opens_it(visitor):
    page = visitor.open("book/scorecard.html")
    names = page.eval_on_selector_all("details.claim", "all => all.map(claim => claim.id)")
    assert len(set(names)) == len(names) > 10
    page.goto(f"{page.url}#{names[3]}")
    assert page.locator("details.claim[open]").get_attribute("id") == names[3]
