"""The page, in a real browser."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from bot.views.report import Item, Rate, Report, render, render_within
from engine import Category, Sensitivity

HOSTILE = '</script><img src=x onerror="document.title=1"><b>idiot</b> {{ 7 * 7 }} ' + "w" * 300
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
START = datetime(2026, 1, 1, tzinfo=UTC)
REPORT = Report(
    HOSTILE,
    [HOSTILE],
    [
        Item(
            START,
            HOSTILE,
            HOSTILE,
            Category.THREAT,
            "clear",
            0.9,
            HOSTILE,
            ["idiot", "(["],
            [(HOSTILE, HOSTILE)],
            link="javascript:1",
        ),
        *(
            Item(START + timedelta(hours=at), "general", "vic", Category.HATE, "likely", 0.5, f"number{at}x")
            for at in range(9999)
        ),
    ],
    [Rate(level, 10, 1, 2) for level in Sensitivity],
)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("This needs chromium and chromedriver on the PATH.")
    options, path = webdriver.ChromeOptions(), tmp_path_factory.mktemp("page") / "report.html"
    options.binary_location = program
    for flag in ["--headless", "--no-first-run", "--disable-sync", *QUIET, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    path.write_bytes(render(REPORT))
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(path.as_uri())
        yield browser


def listed(page) -> list[str]:
    return page.execute_script("return [...document.querySelectorAll('.said')].map((one) => one.textContent)")


def test_text_stays_text_and_the_policy_stops_any_other_script(page):
    page.refresh()
    assert (page.title, listed(page)[0], page.get_log("browser")) == (HOSTILE, f"{HOSTILE}: {HOSTILE}", [])
    assert page.find_elements(By.CSS_SELECTOR, "img, a") == []
    assert [one.text for one in page.find_elements(By.TAG_NAME, "mark")] == ["idiot"]
    page.execute_script(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'document.title=2'}))"
    )
    assert page.title == HOSTILE and "Content Security Policy" in page.get_log("browser")[0]["message"]


def test_it_can_be_searched_filtered_sorted_and_paged_by_keyboard(page):
    page.refresh()
    page.switch_to.active_element.send_keys(Keys.TAB)
    page.switch_to.active_element.send_keys("NUMBER42X")
    assert listed(page) == ["vic: number42x"] and page.find_element(By.ID, "count").text == "1 of 10,000"
    page.switch_to.active_element.send_keys(Keys.BACKSPACE * 9)
    Select(page.find_element(By.ID, "title")).select_by_value("hate")
    Select(page.find_element(By.ID, "order")).select_by_value("newest")
    page.find_element(By.ID, "more").send_keys(Keys.ENTER)
    assert listed(page) == [f"vic: number{at}x" for at in range(9998, 9898, -1)]
    assert "number9948x" in page.switch_to.active_element.text


def test_it_fits_a_phone_and_follows_the_dark_theme(page):
    page.refresh()
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert page.execute_script("return document.documentElement.scrollWidth") == 360
    colours = set()
    for theme in ("dark", "light"):
        page.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": theme}]}
        )
        colours.add(page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color"))
    assert len(colours) == 2


def test_a_page_that_is_too_large_lists_the_gravest_and_says_so():
    small = render_within(REPORT, 200_000)
    assert len(small) <= 200_000 and b"gravest findings are listed" in small and b'"kind":"threat"' in small
