"""The page's controls, on a study whose names would break it if they were not kept as text."""

from browser import FOLLOW_EVERY_LINK, at_both_widths, needs_chromium, opened, saved_by, unfold
from own_study import FIELD, MINE, TANK

pytestmark = needs_chromium


@at_both_widths
def test_from_the_first_screen_a_keyboard_reaches_a_rollout_and_moves_it(own_report, width):
    with opened(own_report, width) as page:
        card = page.locator(".card", has_text="burgers")
        assert card.bounding_box()["y"] + card.bounding_box()["height"] < 800
        card.get_by_role("link").press("Enter")
        player = page.locator("#head_to_head-rollout-burgers")
        assert all(text in player.inner_text() for text in (FIELD, f"joint-{MINE}", "error, ±0.32"))
        panel, label = player.locator(".panel").last, player.locator("output")
        before = panel.screenshot()
        assert label.inner_text() == "t+16"
        player.get_by_role("slider").press("Home")
        assert label.inner_text() == "t+1"
        assert panel.screenshot() != before

        page.clock.install()
        player.get_by_role("button", name="Play").press("Enter")
        page.clock.run_for(800)
        player.get_by_role("button", name="Pause").press("Enter")
        paused = label.inner_text()
        page.clock.run_for(800)
        assert label.inner_text() == paused != "t+1"
        assert page.evaluate(FOLLOW_EVERY_LINK)[1] == []


def test_the_page_alone_gives_each_format_and_its_tables_keep_their_labels(own_report, tmp_path):
    alone = tmp_path / "report.html"
    alone.write_bytes(own_report.read_bytes())
    with opened(alone, 390) as page:
        for file in ("overview-all.pdf", "winners-all.csv", "winners-all.tex"):
            (path,) = own_report.parent.glob(f"*/head_to_head/{file}")
            assert saved_by(page, page.get_by_role("button", name=file)) == path.read_bytes()

        page.set_viewport_size({"width": 390, "height": 260})
        unfold(page)
        table = page.locator("details", has_text=TANK).locator(".pinned").first
        table.evaluate("each => each.scrollTo(999, 999)")
        assert min(table.evaluate("each => [each.scrollLeft, each.scrollTop]")) > 0
        frame, column, row = (
            each.bounding_box()
            for each in (table, table.locator("thead th").last, table.locator("tbody th").last)
        )
        assert abs(column["y"] - frame["y"]) + abs(row["x"] - frame["x"]) < 1
        assert page.locator("nav").bounding_box()["y"] == 0
