import resource

import pytest
from matplotlib.figure import Figure

from pdecast.errors import plain_message
from pdecast.report.gallery import Gallery


def test_a_figure_that_does_not_fit_on_the_disk_is_named_and_not_left_half_written(tmp_path):
    limits, figure = resource.getrlimit(resource.RLIMIT_FSIZE), Figure()
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught, Gallery(tmp_path) as gallery:
            gallery.figure(figure, "study", "errors")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "errors-all.pdf: File too large" in plain_message(caught.value)
    assert not list(tmp_path.rglob("*.pdf"))
