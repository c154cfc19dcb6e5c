import re

from support import cli


def test_the_site_has_a_page_titled_with_each_error_a_table_and_search(tmp_path):
    assert cli("pattern", "site", tmp_path).returncode == 0
    assert len(list(tmp_path.glob("errors/*.html"))) == len(cli("list").stdout.splitlines())
    page = (tmp_path / "errors/reshape-volume.html").read_text(encoding="utf-8")
    assert re.search("<title>[^<]*reshape changes volume", page)
    table = re.sub(r"<[^>]+>|\s", "", (tmp_path / "operators.html").read_text(encoding="utf-8"))
    assert "LayerNormalization8.6" in table
    assert "errors/reshape-volume" in (tmp_path / "searchindex.js").read_text(encoding="utf-8")


def test_a_folder_that_holds_anything_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert cli("pattern", "site", tmp_path).returncode == 2
    assert (tmp_path / "index.html").read_text() == "mine"
