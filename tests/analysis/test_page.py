"""The attention page, in headless Chromium."""

from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import t2t_repro
from t2t_repro.analysis import attention
from t2t_repro.bin import t2t_attention
from t2t_repro.tasks.translation import Task
from tests.browsers import addresses_asked, chromium

TEXT = "The old woman gives the child a red ball."
TARGET = "Die alte Frau gibt dem Kind einen roten Ball."
ROW = 22


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
        return self.browser.execute_script(script, selector)

    def choose(self, name, value):
        self.find(f'input[name="{name}"][value="{value}"]')[0].click()

    def point_at(self, element):
        webdriver.ActionChains(self.browser, duration=0).move_to_element(element).perform()

    def assert_lines(self, weights, queries=None):
        """`weights` are the chosen heads', as [heads, queries, keys]."""
        lines = self.browser.execute_script(
            "return [...document.querySelectorAll('line')].map(line =>"
            " ['y1', 'y2', 'stroke-opacity'].map(name => +line.getAttribute(name)))"
        )
        visible = np.argwhere(np.rint(weights * 65535) / 65535 >= 0.01)
        expected = [
            ((q + 0.5) * ROW, (k + 0.5) * ROW, weights[head, q, k])
            for head, q, k in visible
            if queries is None or q in queries
        ]
        assert expected
        np.testing.assert_allclose(lines, expected, atol=2e-5)

    def assert_map(self, canvas, weights):
        opacities = self.browser.execute_script(
            "const c = arguments[0], {data} = c.getContext('2d').getImageData(0, 0, c.width,"
            " c.height); return [...data].filter((_, index) => index % 4 == 3)",
            canvas,
        )
        np.testing.assert_allclose(np.reshape(opacities, weights.shape), 255 * weights, atol=0.51)


@pytest.fixture
def open_page(call, trained_run):
    with chromium() as browser:
        address = Path("attention.html").absolute().as_uri()

        def open_page(*flags):
            assert call(t2t_attention, "--output_dir", trained_run.path, *flags).status == 0
            browser.get("about:blank")
            browser.get_log("performance")
            browser.get(address)
            return Page(browser)

        yield open_page
        assert addresses_asked(browser) == {address}
        assert browser.get_log("browser") == []  # where errors and blocked requests would be


def test_controls_change_the_picture_and_its_numbers_are_the_models(open_page, trained_run):
    vocabulary, model = trained_run.vocabulary(), t2t_repro.load(trained_run.path).transformer()
    kinds = attention.observe(
        model, Task(vocabulary), *([*ids, 1] for ids in vocabulary.encode([TEXT, TARGET]))
    )
    page = open_page("--text", TEXT, "--target", TARGET, "--heads=2,3", "--word=Frau")
    weights = kinds["encoder-decoder"].weights
    page.assert_lines(weights[0, 1:3], queries=[2])
    assert page.texts(".query.isolated") == ["Frau"]
    numbers = list(map(float, page.texts(".weight")))
    np.testing.assert_allclose(numbers, weights[0, 1:3, 2].mean(axis=0), atol=6e-4)

    page.find("body")[0].send_keys(Keys.ESCAPE)
    page.choose("layer", 1)
    page.choose("heads", 1)
    page.choose("heads", 0)
    page.assert_lines(weights[1, [0, 2]])
    page.assert_map(page.find("#map")[0], weights[1, [0, 2]].mean(axis=0))

    for kind, shown in kinds.items():
        page.choose("kind", kind)
        assert (page.texts(".query"), page.texts(".token")) == (shown.queries, shown.keys)
        thumbnail = page.find("#grid canvas")[3]
        page.assert_map(thumbnail, shown.weights[0, 3])
        thumbnail.click()
        page.assert_lines(shown.weights[0, 3:])

    page.find("#all-heads")[0].click()
    page.point_at(page.find(".query")[4])
    page.assert_lines(weights[0], queries=[4])
    page.point_at(page.find("h1")[0])
    page.assert_lines(weights[0])
    page.find("#all-heads")[0].send_keys(Keys.TAB, Keys.TAB)
    page.assert_lines(weights[0], queries=[1])


def test_a_sentence_stays_text(open_page):
    text = "</script><b>x</b> <!-- $script \\u003c \"' <img src=a.png onerror=alert(1)>"
    page = open_page("--text", text, "--target", text)
    assert page.texts("h1, #output") == [text, text]
    assert page.browser.title == f"Attention: {text}"
    assert page.find("b, img") == []
    assert page.find("line")
