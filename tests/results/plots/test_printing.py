import io
import re

import numpy as np
import pytest
from fits import known_fit
from matplotlib import image, pyplot
from matplotlib.colors import to_rgb
from matplotlib.text import Text

import ltabayes as lta
from ltabayes.results.plots.printing import for_print

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PLOTS = [
    lta.plot_profile_lines,
    lta.plot_transitions,
    lta.plot_prevalence,
    *(
        pytest.param(plot, marks=pytest.mark.slow)
        for plot in (lta.plot_profiles, lta.plot_diagram, lta.plot_flows, lta.plot_effects)
    ),
]


@pytest.fixture(scope="module")
def fit():
    return known_fit("time_groups_covariates", 40, draws=4)[2]


def pixels(figure):
    figure.savefig(file := io.BytesIO(), dpi=50)
    return image.imread(io.BytesIO(file.getvalue()))[..., :3]


@pytest.mark.parametrize("plot", PLOTS)
def test_a_grey_column_keeps_every_word_legible_and_on_the_page(fit, plot):
    figure = plot(fit)
    own, has_room = for_print(figure, "column", greyscale=True)
    assert has_room and np.ptp(pixels(own), axis=2).max() == 0
    texts = [text for text in own.findobj(Text) if text.get_text()]
    assert min(text.get_fontsize() for text in texts) >= 6
    words = {
        word for text in figure.findobj(Text) for word in re.findall("[a-z]+", text.get_text())
    }
    assert words <= set(re.findall("[a-z]+", " ".join(text.get_text() for text in texts)))
    drawn = own.get_tightbbox()
    assert own.get_figwidth() == 3.3 and drawn.x0 > -0.02 and drawn.x1 < 3.32


def test_the_users_figure_is_untouched_and_no_other_opens(fit):
    figure = lta.plot_prevalence(fit)
    pixels(figure)  # the first drawing settles the layout
    before, open_figures = pixels(figure), pyplot.get_fignums()
    for_print(figure, "column", greyscale=True)
    assert np.array_equal(pixels(figure), before) and pyplot.get_fignums() == open_figures


def test_states_of_equal_brightness_get_greys_and_dashes_of_their_own():
    figure, ax = pyplot.subplots()
    for colour in ("#E69F00", "#56B4E9", "#CC79A7"):
        ax.plot([0, 1], color=colour, label=colour)
    ax.legend()
    (ax,) = for_print(figure, None, greyscale=True)[0].axes
    greys = [to_rgb(line.get_color())[0] for line in ax.lines]
    assert np.diff(sorted(greys)).min() > 0.25
    assert len({str(line._unscaled_dash_pattern) for line in ax.lines}) == 3
    assert greys == [to_rgb(line.get_color())[0] for line in ax.get_legend().legend_handles]


def test_text_on_a_grey_can_be_read():
    (ax,) = for_print(lta.plot_diagram(known_fit("base")[2]), None, greyscale=True)[0].axes
    for circle, text in zip(ax.patches[:3], ax.texts[:3], strict=True):
        assert abs(circle.get_facecolor()[0] - to_rgb(text.get_color())[0]) > 0.45


def test_a_pdf_is_a_vector_file_of_the_width_with_fonts_that_publishers_take(tmp_path):
    figure = lta.plot_transitions(known_fit("base")[2])
    content = lta.save_figure(figure, tmp_path / "figure.pdf", width=4).read_bytes()
    assert b"/MediaBox [ 0 0 288 " in content and b"/FontFile2" in content
    assert b"/Type3" not in content and b"/Subtype /Image" not in content
    assert "<path" in lta.save_figure(figure, tmp_path / "figure.svg").read_text(encoding="utf-8")
    for name, options, message in [
        ("figure.pdf", {}, "already exists"),
        ("figure.eps", {}, ".pdf"),
        ("other.pdf", {"width": 84}, "inches"),
    ]:
        with pytest.raises(lta.InputError, match=message):
            lta.save_figure(figure, tmp_path / name, **options)
    with pytest.warns(UserWarning, match="do not fit"):
        lta.save_figure(figure, tmp_path / "narrow.pdf", width=2)
    bare = lta.plot_transitions(known_fit("base")[2], prob=None)
    assert for_print(bare, 2, greyscale=False)[1]


def test_stacked_lists_take_the_height_of_their_rows_and_a_tall_figure_warns(tmp_path):
    figure, (long, short) = pyplot.subplots(1, 2, figsize=(9, 16))
    for axes, rows in ((long, 60), (short, 4)):
        axes.set_yticks(range(rows))
        axes.invert_yaxis()
    pyplot.close(figure)
    long, short = for_print(figure, "column", False)[0].axes
    assert long.bbox.height > 5 * short.bbox.height
    figure.set_figheight(30)
    with pytest.warns(UserWarning, match="no page holds"):
        lta.save_figure(figure, tmp_path / "tall.pdf", width="column")
