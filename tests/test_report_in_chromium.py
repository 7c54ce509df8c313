import json
import shutil

import pytest
from helpers import results_in, save
from test_review import served, verdicts

import spanwatch
from spanwatch.report.publish import publish
from spanwatch.survey.decisions import Decisions
from spanwatch.survey.folder import FlightFolder

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
HOSTILE = "<img src=x onerror=alert(1)><!--<script>'树\".jpg"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on(
        "request",
        lambda r: r.url.startswith(("file:", "http://127.0.0.1")) or trouble.append(r.url),
    )
    yield page
    page.close()
    assert trouble == []


@pytest.fixture
def out(card, scenes, tmp_path):
    (card / "covering.jpg").unlink()
    (card / "empty.jpg").touch()
    save(card / HOSTILE, scenes["covering"].image, (30, 120))
    spanwatch.detect(card, tmp_path / "out")
    return tmp_path / "out"


def test_the_report_opens_from_disk(page, out):
    page.goto((out / "report.html").as_uri())
    expect(page.locator(".card")).to_have_count(4)
    expect(page.locator(".card .name").first).to_have_text(HOSTILE)
    expect(page.locator("#map")).to_be_visible()
    expect(page.locator("#review-bar")).to_be_hidden()
    page.evaluate("Promise.all([...document.querySelectorAll('image')].map(i => i.decode()))")
    page.get_by_label("Overlay").uncheck()
    expect(page.locator(".overlay").first).to_be_hidden()
    page.get_by_label("crossing").uncheck()
    expect(page.locator(".card")).to_have_count(2)
    page.locator("#score").fill("0.95")
    expect(page.locator(".card")).to_have_count(1)
    for tab, name in (("No wires (1)", "no_wires.jpg"), ("Unreadable (1)", "empty.jpg")):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator(".card .name")).to_have_text(name)
    page.pdf()
    page.emulate_media(media="print")
    expect(page.locator("#gallery")).to_be_hidden()
    expect(page.locator("#sheet h2")).to_have_text(["Work list (1)", "Photos not judged (2)"])


def test_ten_thousand_photos_make_one_page_of_cards(page, out):
    row = next(row for row in results_in(out) if row["file"] == HOSTILE)
    with (out / "results.jsonl").open("w") as file:
        for i in range(10_000):
            findings = [
                finding | {"id": f"{i}-{k}", "entry": f"{i}-{k}"}
                for k, finding in enumerate(row["findings"])
            ]
            position = {"latitude": 30 + i * 1e-5, "longitude": 120}
            file.write(json.dumps(row | {"findings": findings, "position": position}) + "\n")
    publish(FlightFolder(out), Decisions(out / "decisions.json"))
    page.goto((out / "report.html").as_uri())
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".card")).to_have_count(40)
    expect(page.locator(".card b").first).to_have_text("41.")


def test_review_by_keyboard_and_mouse(page, out):
    with served(out) as server:
        page.goto(server.url)
        expect(page.locator(".card.selected")).to_have_count(1)
        for key in "cjr2":
            page.keyboard.press(key)
        expect(page.locator("#message")).to_contain_text("Saved: confirm, adjacent.jpg")
        page.get_by_role("tab", name="Nothing found").click()
        for key in ("d", "ArrowUp", "Shift+ArrowRight", "1"):
            page.keyboard.press(key)
        expect(page.locator("#message")).to_contain_text("Saved: add, nothing.jpg")
        page.get_by_role("tab", name="No wires").click()
        box = page.locator(".selected svg.whole").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 80, y + 60)
        page.mouse.up()
        page.keyboard.press("3")
        expect(page.locator("#message")).to_contain_text("Saved: add, no_wires.jpg")
        drawn = json.loads((out / "decisions.json").read_bytes())["decisions"][-1]
        assert drawn["box"][:2] == pytest.approx([450, 300], abs=3)
        page.reload()
        expect(page.get_by_role("tab", name="Work list (6)")).to_be_visible()
    assert {verdict[1:] for verdict in verdicts(out)} == {
        ("covering", "confirmed"),
        ("crossing", "rejected"),
        ("crossing", "confirmed"),
        ("covering", "added"),
        ("adjacent", "added"),
    }
