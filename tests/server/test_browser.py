"""The server's page, in headless Chromium."""

from pathlib import Path

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from t2t_repro.convert.locating import ModelOptions
from t2t_repro.inference.engines import EngineOptions
from t2t_repro.server import limits
from t2t_repro.server.models import load_models
from tests.browsers import addresses_asked, chromium
from tests.documents.toy_models import backwards, copying, says, shouting
from tests.processes import PATIENCE, wait_until
from tests.server.servers import serve, toy_model


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Page:
    def __init__(self, browser, client):
        self.browser = browser
        browser.get("about:blank")
        browser.get_log("browser")
        addresses_asked(browser)
        browser.get(client.address)
        self.shows("#pair", "→")

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
        return self.browser.execute_script(script, selector)

    def shows(self, selector, text):
        wait_until(lambda: text in "".join(self.texts(selector)), 0.02)

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)


def test_typing_choosing_an_alternative_and_copying_with_the_keyboard(browser, client):
    page = Page(browser, client)
    page["#source"].send_keys("A cat. A dog.\n\n  Birds.")
    page.shows("#target", "A CAT. A DOG.\n\n  BIRDS.")
    page.press(Keys.TAB * 3)
    page.press(Keys.ENTER)
    page.shows("#alternatives", "also")
    assert page.texts("#alternatives button") == ["A DOG. too", "A DOG. also"]
    page.press(Keys.TAB * 3)
    page.press(Keys.ENTER)
    page.press(Keys.TAB * 2)
    page.press(Keys.ENTER)
    page.shows("#copy", "Copied")
    page["#clear"].click()
    page.press(Keys.CONTROL, "v")
    assert page["#source"].get_property("value") == "A CAT. A DOG. too\n\n  BIRDS."
    assert all(url.startswith(client.address) for url in addresses_asked(browser))
    assert browser.get_log("browser") == []


def test_the_pair_can_be_chosen_and_swapped(browser):
    models = (
        toy_model(shouting()),
        toy_model(backwards(), "de", "en"),
        toy_model(says("Oui"), "de", "fr"),
    )
    with serve(*models) as client:
        page = Page(browser, client)
        page["#source"].send_keys("One two")
        page.shows("#target", "ONE TWO")
        page["#swap"].click()
        page.shows("#target", "TWO ONE")
        Select(page["#pair"]).select_by_visible_text("German → French")
        page.shows("#target", "Oui")
        assert not page["#swap"].is_displayed()


def test_a_slow_answer_never_overtakes_a_newer_one(browser, stalling):
    client, engine = stalling
    page = Page(browser, client)
    browser.execute_script("arguments[0].value = 'We wait here. '.repeat(9)", page["#source"])
    page["#source"].send_keys(" ")
    assert engine.entered.wait(PATIENCE)
    page.press(Keys.CONTROL, "a")
    page.press("Newer.")
    page.shows("#target", "NEWER.")
    assert client.metric('t2t_requests_total{route="/frontend/sentences",status="499"}') == 1
    engine.released.set()
    assert client.translate(["Behind it."] * 9).ok
    assert page.texts("#target") == ["NEWER."]


def test_text_stays_text_and_a_warning_stands_beside_its_sentence(browser):
    with serve(toy_model(says("<img src=a onerror=alert(1)> <b>bold</b>."))) as client:
        page = Page(browser, client)
        page["#source"].send_keys("Fine. <i>It is 42</i>.")
        page.shows(".sentence + .sentence + .warning", "The number 42 is lost")
        page[".sentence + .sentence"].click()
        page.shows("#alternatives", "<b>bold</b>")
        assert page.texts("#chosen-source") == ["<i>It is 42</i>."]
        assert page.texts("img, b, i") == []


def test_a_file_goes_up_and_comes_back(browser, client):
    folder = {"behavior": "allow", "downloadPath": str(Path.cwd())}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", folder)
    page = Page(browser, client)
    Path("bad.xlf").write_text("<xliff>")
    page["#file"].send_keys(str(Path("bad.xlf").absolute()))
    page.shows("#status", "bad.xlf, line 1")
    Path("guide.md").write_text("# A *cat*\n")
    page["#file"].send_keys(str(Path("guide.md").absolute()))
    page.shows("#file-result a", "guide.md")
    page["#file-result a"].click()
    wait_until(lambda: (saved := Path("guide.de.md")).exists() and saved.stat().st_size)
    assert Path("guide.de.md").read_text() == "# A *CAT*\n"


@pytest.mark.slow
def test_it_says_when_the_server_wants_a_key_is_busy_or_is_gone(browser, monkeypatch):
    with serve(toy_model(shouting()), keys=["sesame"]) as client:
        page = Page(browser, client)
        page["#source"].send_keys("A cat")
        page.shows("#status", "wants a key")
        page["#key"].send_keys("sesam", Keys.ENTER)
        page.shows("#status", "did not accept")
        with monkeypatch.context() as patch:
            patch.setattr(limits, "REQUESTS_IN_HAND", 0)
            page["#key"].send_keys("e", Keys.ENTER)
            page.shows("#status", "busy")
        page.shows("#target", "A CAT")
    page["#source"].send_keys("s")
    page.shows("#status", "does not answer")
    with serve(toy_model(shouting()), port=client.port):
        page.shows("#target", "A CATS")
    assert page.texts("#status") == [""]


def test_a_phone_in_the_dark_with_right_to_left_text(browser):
    def look():
        return (
            page["#source"].rect,
            page["#target"].rect,
            page["body"].value_of_css_property("color"),
        )

    with serve(toy_model(copying(), "he", "ar")) as client:
        page = Page(browser, client)
        source, target, light = look()
        assert source["y"] == target["y"]
        size = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        dark = [{"name": "prefers-color-scheme", "value": "dark"}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": dark})
        try:
            page["#source"].send_keys("שלום " + "a" * 80)
            page.shows("#target", "שלום " + "a" * 80)
            source, target, ink = look()
            assert (source["x"], source["y"] < target["y"], ink != light) == (
                target["x"],
                True,
                True,
            )
            assert page["html"].get_property("scrollWidth") == 340
            assert {
                page[pane].value_of_css_property("direction") for pane in ("#source", "#target")
            } == {"rtl"}
        finally:
            browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_a_sentences_attention_is_drawn_even_with_ctranslate2(browser, trained_run):
    choices = [ModelOptions(output_dir=trained_run.path)]
    with serve(*load_models(choices, EngineOptions(engine="ctranslate2"), [], [])) as client:
        page = Page(browser, client)
        page["#source"].send_keys("The girl finds a book. The dog sees a cat.")
        page.shows("#target", "Katze.")
        page[".sentence + .sentence"].click()
        page["#attend"].click()
        wait_until(page["#attention"].is_displayed, 0.02)
        browser.switch_to.frame(page["iframe"])
        page.shows("#output", "Der Hund sieht eine Katze.")
        assert page.texts("line")
        assert page["#lines-view"].value_of_css_property("display") == "grid"
        browser.switch_to.default_content()
        assert browser.get_log("browser") == []
