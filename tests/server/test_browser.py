"""The server's page, in headless Chromium."""

import contextlib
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
from tests.server.servers import remembering, serve, toy_model


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Page:
    def __init__(self, browser, client):
        self.browser = browser
        browser.get(f"{client.address}/health")
        browser.execute_script("sessionStorage.clear()")
        browser.get_log("browser")
        addresses_asked(browser)
        folder = {"behavior": "allow", "downloadPath": str(Path.cwd())}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", folder)
        browser.get(client.address)
        self.shows("#count", "/")

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
        return self.browser.execute_script(script, selector)

    def shows(self, selector, text):
        wait_until(lambda: text in "".join(self.texts(selector)), 0.02)

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def focus(self):
        return self.browser.switch_to.active_element.get_attribute("id")

    def upload(self, name, content):
        Path(name).write_bytes(content)
        self["#file"].send_keys(str(Path(name).absolute()))


def downloaded(name):
    wait_until(lambda: (saved := Path(name)).exists() and saved.stat().st_size)
    return Path(name).read_text()


@contextlib.contextmanager
def on_a_phone_in_the_dark(browser):
    size = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    dark = [{"name": "prefers-color-scheme", "value": "dark"}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": dark})
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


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


def test_picks_and_corrections_outlast_typing_and_a_reload_but_not_their_sentence(browser, client):
    page = Page(browser, client)
    page["#source"].send_keys("A cat. A dog.")
    page.shows("#target", "A DOG.")
    page[".sentence"].click()
    page.shows("#alternatives", "too")
    page["#alternatives button"].click()
    page[".sentence ~ .sentence"].click()
    page.press(Keys.END, " <b>Wau")
    page["#source"].send_keys(" A hen.")
    page.shows("#target", text := "A CAT. too A DOG. <b>Wau A HEN.")
    browser.refresh()
    page.shows("#target", text)
    page["#save"].click()
    assert downloaded("translation_de.txt") == text
    page["#source"].send_keys(Keys.CONTROL, Keys.HOME)
    page.press("Oh, ")
    page.shows("#target", "OH, A CAT. A DOG. <b>Wau")


def test_a_correction_keeps_its_caret_and_its_sentence_and_a_pick_can_be_undone(browser, stalling):
    client, engine = stalling
    page = Page(browser, client)
    page["#source"].send_keys("Yes. A dog. Yes.")
    page.shows("#target", "YES. A DOG. YES.")
    page["#source"].send_keys(" Wait.")
    assert engine.entered.wait(PATIENCE)
    page[".sentence:nth-last-child(2)"].click()
    page.press(Keys.END, " a")
    engine.released.set()
    page.shows("#target", "WAIT.")
    page.press("bc")
    page["#source"].send_keys(Keys.CONTROL, Keys.HOME)
    page.press(Keys.DELETE * 5)
    wait_until(lambda: page.texts("#target") == ["A DOG. YES. abc WAIT."])
    page[".sentence"].click()
    page.shows("#alternatives", "too")
    page["#alternatives button"].click()
    page.press(Keys.CONTROL, "z")
    assert page.texts("#target") == ["A DOG. YES. abc WAIT."]
    assert page["#source"].get_property("value") == "A dog. Yes. Wait."


def test_an_alternative_keeps_its_address_and_wrapping_and_has_its_own_warnings(browser):
    engine = says("Sieh X dort an, bitte")
    engine.endings = ["", " 77 mal"]
    with serve(toy_model(engine)) as client:
        page = Page(browser, client)
        page["#source"].send_keys("Please see www.a.org/b and\nthe rest of it.")
        page.shows("#target", "bitte")
        assert page.texts("#target .warning") == []
        page[".sentence"].click()
        page.shows("#alternatives .warning", "77 is not in the source")
        page["#alternatives button"].click()
        page.shows("#target .warning", "77 is not in the source")
        [picked] = page.texts(".sentence")
        assert (picked.split(), "\n" in picked) == (
            ["Sieh", "www.a.org/b", "dort", "an,", "bitte", "77", "mal"],
            True,
        )
        page[".sentence"].click()
        page["#attend"].click()
        wait_until(lambda: page.texts("iframe"))
        assert page["iframe"].get_attribute("srcdoc").endswith("77 mal")


def test_the_pair_is_searched_for_swapped_and_kept_and_so_is_the_model(browser):
    models = toy_model(shouting()), toy_model(backwards(), "de", "en")
    french = (toy_model(says(word), "de", "fr", word) for word in ("Oui", "Non"))
    with serve(*models, *french) as client:
        page = Page(browser, client)
        page["#source"].send_keys("One two")
        page.shows("#target", "ONE TWO")
        page["#swap"].click()
        page.shows("#target", "TWO ONE")
        page["#swap"].click()
        assert page["#source"].get_property("value") == "One two"
        page["#swap"].click()
        page["#to"].click()
        page.press("eng", Keys.ENTER)
        page["#to"].click()
        page.press("ren")
        assert page.texts("#to-list li") == ["French fr"]
        page.press(Keys.ENTER)
        page.shows("#target", "Oui")
        assert not page["#swap"].is_enabled()
        Select(page["#model"]).select_by_visible_text("Non")
        browser.refresh()
        page.shows("#target", "Non")
        assert [page[own].get_property("value") for own in ("#from", "#to")] == ["German", "French"]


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
        page.shows(".sentence ~ .sentence + .warnings", "The number 42 is lost")
        page[".sentence ~ .sentence"].click()
        page.shows("#alternatives", "<b>bold</b>")
        assert page.texts("#chosen-source") == ["<i>It is 42</i>."]
        assert page.texts("img, b, i") == []


def test_each_file_has_a_row_until_it_is_removed(browser, stalling, monkeypatch):
    client, engine = stalling
    page = Page(browser, client)
    page.upload("guide.md", b"# A *cat*\n")
    page.shows("#files .state", "Ready until")
    page.upload("slow.txt", b"We wait here.")
    assert engine.entered.wait(PATIENCE)
    browser.refresh()
    page.shows("#files > li + li .state", "Translating")
    assert page["#files > li + li progress"].is_displayed()
    page["#files a"].click()
    assert downloaded("guide_de.md").startswith("# A *CAT*\n")
    page.upload("next.txt", b"Never read.")
    wait_until(lambda: client.metric("t2t_queue_sentences") == 1)
    page.shows("#files > li:last-child .state", "Translating")
    page["#files > li:last-child button"].click()
    wait_until(lambda: client.metric("t2t_queue_sentences") == 0)
    monkeypatch.setattr(limits, "DOWNLOAD_SECONDS", 1)
    engine.released.set()
    page.shows("#files > li + li [role=alert]", "has expired")
    assert page.texts("#files strong") == ["guide.md", "slow.txt"]
    assert not page["#files > li + li a"].is_displayed()


def test_a_files_doubts_and_faults_stay_in_view(browser):
    with serve(toy_model(says("Nein."))) as client:
        page = Page(browser, client)
        page.upload("a.txt", b"Buy 40.")
        page.shows("#files details", "Line 1: the number 40 is lost")
        faults = {"a.pdf": "kind of file", "b.txt": "is empty", "c.txt": "5 MB", "d.xlf": "line 1"}
        for name, content in zip(faults, (b"%PDF", b"", b"a" * 5_000_001, b"<xliff>"), strict=True):
            page.upload(name, content)
        page["#source"].send_keys("More")
        page.shows("#target", "Nein")
        page.shows("#files", "line 1")
        alerts = page.texts("#files > li + li [role=alert]")
        assert all(own in alert for own, alert in zip(faults.values(), alerts, strict=True))
        assert page["#files > li:last-child"].rect["y"] < page["#source"].rect["y"]


def test_after_a_restart_with_a_key_it_asks_for_that_and_goes_on(browser, monkeypatch):
    with serve(toy_model(shouting())) as client:
        page = Page(browser, client)
    page["#source"].send_keys("A cat")
    page.shows("#status", "does not answer")
    with serve(toy_model(shouting()), port=client.port, keys=["sesame"]):
        wait_until(lambda: page.focus() == "key")
        page.press("sesam", Keys.ENTER)
        page.shows("#key-reason", "did not accept")
        page.press(Keys.ESCAPE)
        wait_until(lambda: page.focus() == "unlock")
        page.press(Keys.ENTER)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "REQUESTS_IN_HAND", 0)
            page.press("sesame", Keys.ENTER)
            page.shows("#status", "busy")
        page.shows("#target", "A CAT")
        assert (page["#source"].get_property("value"), page.texts("#status")) == ("A cat", [""])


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
        with on_a_phone_in_the_dark(browser):
            page["#source"].send_keys("שלום " + "a" * 80)
            page.shows("#target", "שלום " + "a" * 80)
            source, target, ink = look()
            assert (source["x"], source["y"] < target["y"], ink != light) == (
                target["x"],
                True,
                True,
            )
            assert page["html"].get_property("scrollWidth") == 340
        panes = page["#source"], page["#target"]
        assert [own.get_attribute(n) for own in panes for n in ("lang", "dir")] == [
            "he",
            "rtl",
            "ar",
            "rtl",
        ]


def test_attention_shows_each_time_on_a_phone_in_the_dark_with_the_users_words(
    browser, trained_run
):
    choices = [ModelOptions(output_dir=trained_run.path)]
    models = load_models(choices, EngineOptions(engine="ctranslate2"), [], [])
    with serve(*models) as client, on_a_phone_in_the_dark(browser):
        page = Page(browser, client)
        page["#source"].send_keys("The girl finds a book. The dog sees a cat {name}.")
        page.shows("#target", "{name}")
        page[".sentence ~ .sentence"].click()
        for _ in range(2):
            page["#attend"].click()
            wait_until(page["#attention"].is_displayed, 0.02)
            browser.switch_to.frame(page["iframe"])
            page.shows("#output", "Hund")
            assert page.texts("line")
            assert "{name}" in page.texts("#keys .token")
            section = page["section"]
            assert section.get_property("scrollWidth") <= section.get_property("clientWidth")
            assert section.value_of_css_property("background-color") == "rgba(30, 35, 44, 1)"
            page[".query"].send_keys(Keys.ESCAPE)
            browser.switch_to.default_content()
            wait_until(lambda: not page["#attention"].is_displayed(), 0.02)
        assert browser.get_log("browser") == []


def test_a_correction_goes_to_a_writable_memory(browser):
    with remembering(shouting(), path := Path("memory.jsonl")) as client:
        page = Page(browser, client)
        page["#source"].send_keys("Good morning.")
        page.shows("#target", "GOOD MORNING.")
        page.shows("#hint", "The server keeps corrections")
        page[".sentence"].send_keys(Keys.CONTROL, "a", Keys.NULL, "Guten Morgen.", Keys.TAB)
        wait_until(path.read_text)
        assert path.read_text() == '{"en": "Good morning.", "de": "Guten Morgen."}\n'
        assert client.translate("Good morning.").json()["translatedText"] == "Guten Morgen."
