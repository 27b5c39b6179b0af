"""Headless Chromium, which can reach nothing but this machine."""

import json
import os
import shutil

import pytest
from selenium import webdriver


def chromium():
    binary = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (binary and (driver := shutil.which("chromedriver"))):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    switches = ["headless", "disable-gpu", "window-size=1500,1000", "disable-dev-shm-usage"]
    switches += ["disable-background-networking"]
    switches += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for switch in switches + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{switch}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def addresses_asked(browser):
    """Since the last call."""
    events = [json.loads(e["message"])["message"] for e in browser.get_log("performance")]
    sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    return {params["request"]["url"] for params in sent} - {"data:,"}
