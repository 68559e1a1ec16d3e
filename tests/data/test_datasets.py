import pooch
import pytest
from reading import refusal

import ltabayes as lta


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def fail(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", fail)


def test_copy_needs_no_network(shared, monkeypatch):
    monkeypatch.setenv("LTABAYES_DATA", str(shared / "data"))
    panel = lta.datasets.marijuana()
    assert (panel.n_people, panel.waves) == (237, ("1", "2", "3", "4", "5"))
    assert panel.responses == ("use=none", "use=occasional", "use=frequent")
    plain = lta.read_panel(shared / "data" / "marijuana.csv", items="V{wave}", frequency="V6")
    assert panel.answers.tolist() == plain.answers.tolist()


def test_no_copy_and_no_network_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("LTABAYES_DATA", str(tmp_path / "new"))
    message = refusal(lta.datasets.marijuana)
    assert all(part in message for part in ("LTABAYES_DATA", "https://", str(tmp_path)))


def test_another_file_of_that_name_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("LTABAYES_DATA", str(tmp_path))
    (tmp_path / "data_drug.rda").write_text("mine")
    assert "checksum" in refusal(lta.datasets.marijuana)
    assert (tmp_path / "data_drug.rda").read_text() == "mine"
