"""The console in headless Chromium, against real services."""

import math
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from hypernext_service.bulk import import_dataset
from tests.service.harness import Server, data_folder, event

KEY = "a-key-for-the-console"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(shop, city):
    """The servers are set up first, because asyncio cannot run beside Playwright's own event loop."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def city(redis, city_version, city_dataset, tmp_path_factory):
    data = data_folder(tmp_path_factory.mktemp("city"), city_version)
    with Server(data, redis=redis.url, redis_prefix="console", api_key=KEY) as server:
        import_dataset(server.options, city_dataset)
        yield server


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the content policy or a request to another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def visit(page, server, user):
    page.goto(server.url)
    if "api_key" in server.settings:
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
    expect(page.locator("#suggestions li")).to_have_count(8)
    page.get_by_label("User id").fill(user)
    page.keyboard.press("Enter")
    total = len(server.history(user) or [])
    expect(page.locator("#history-count")).to_have_text(f"{total} event{'s' * (total > 1)}" if total else "")


def titles(page):
    return page.locator("#suggestions .name").all_inner_texts()


def test_a_click_stores_an_event_and_changes_the_list(page, shop, name):
    visit(page, shop, name)
    expect(page.locator("#source")).to_contain_text("trending")
    before = titles(page)
    page.get_by_label("Post as").select_option("cart")
    page.locator("#suggestions button").nth(2).click()

    expect(page.locator("#source")).to_have_text("personalised")
    expect(page.locator("#history li")).to_have_text(f"{before[2]}cart · just now")
    assert [stored["type"] for stored in shop.history(name)] == ["cart"]
    assert titles(page) != before
    expect(page.locator("#suggestions")).to_contain_text(f"Because of {before[2]}")
    expect(page.locator("#suggestions .signal").first).to_be_visible()
    expect(page.locator("#map")).to_be_hidden()


def test_it_shows_the_model_the_window_and_what_is_trending(page, shop, name):
    visit(page, shop, name)
    status = shop.status()
    expect(page.locator("#model")).to_contain_text(status["model"])
    expect(page.locator("#metrics dd")).to_have_text([f"{value:.3f}" for value in status["metrics"].values()])
    expect(page.locator("#window")).to_contain_text(f"{status['window']['events']:,} of {status['window']['length']:,}")
    expect(page.locator("#trending .name")).to_have_text([item["title"] for item in shop.recommend(k=5)["items"]])


def test_by_keyboard_alone(page, shop, name):
    visit(page, shop, name)
    first = page.locator("#suggestions button").first
    for _ in range(20):
        page.keyboard.press("Tab")
        if first.evaluate("button => button === document.activeElement"):
            break
    page.keyboard.press("Enter")
    expect(page.locator("#history li")).to_have_count(1)
    expect(first).to_be_focused()
    expect(page.get_by_role("status")).to_contain_text("Stored an event")


def test_titles_and_ids_stay_text_and_fit_a_phone(page, shop, name):
    markup = "<img src=x onerror=alert(1)>"
    user, item, title = f"{markup}/?#{name}", f"<b>/{name}", markup + "w" * 200
    shop.ok("PUT", "/v1/items", {"items": [{"item_id": item, "title": title, "available": False}]})
    shop.post(event(user, "p1", 1_700_000_000, type=markup))
    page.set_viewport_size({"width": 320, "height": 640})
    visit(page, shop, user)
    page.get_by_label("Item id").fill(item)
    page.keyboard.press("Enter")

    expect(page.locator("#history .name")).to_have_text([title, "Classic Tent"])
    expect(page.locator("#users [aria-pressed=true]")).to_have_text(user)
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_erasing_asks_first(page, shop, name):
    shop.post(event(name, "p1"))
    visit(page, shop, name)
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_text("Erase this user").click()
    assert shop.history(name)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_text("Erase this user").click()
    expect(page.locator("#no-history")).to_be_visible()
    assert shop.history(name) is None


def test_a_lost_service_is_told_and_the_console_recovers(page, shop, name):
    page.clock.install()
    visit(page, shop, name)
    page.context.set_offline(True)
    page.locator("#suggestions button").first.click()
    expect(page.get_by_role("alert")).to_have_text("The service does not answer.")
    page.context.set_offline(False)
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_key_is_asked_for_once_and_stays_in_the_tab(page, city):
    page.goto(city.url)
    page.get_by_label("API key").fill("wrong ключ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the service's key")
    expect(page.locator("main")).to_be_hidden()
    visit(page, city, "nobody")
    page.reload()
    expect(page.locator("#suggestions li")).to_have_count(8)
    assert KEY not in page.url + str(page.context.storage_state())


def test_the_map_is_to_scale_and_moves_the_user(page, city, name):
    city.post(*(event(name, place, 1_700_000_000 + 3600 * hour) for hour, place in enumerate(["v1", "v40", "v100"])))
    visit(page, city, name)
    with page.expect_response(lambda reply: "radius_km" in (reply.request.post_data or "")) as answer:
        page.get_by_label("Within").select_option("2")
    radius = page.locator("#map .radius")
    pixels_per_km = float(radius.get_attribute("r")) / 2
    centre = float(radius.get_attribute("cx")), float(radius.get_attribute("cy"))
    pins = page.locator("#map .pin").evaluate_all("pins => pins.map(pin => [pin.getCTM().e, pin.getCTM().f])")
    drawn = [math.dist(centre, pin) / pixels_per_km for pin in reversed(pins)]
    assert drawn == pytest.approx([item["distance_km"] for item in answer.value.json()["items"]], abs=0.02)
    assert len(page.locator("#map .trail").get_attribute("points").split()) == 3

    start = answer.value.request.post_data_json
    with page.expect_request(lambda request: "latitude" in (request.post_data or "")) as moved:
        page.locator("#map").press("ArrowUp")
    assert moved.value.post_data_json["latitude"] > start["latitude"]
    assert moved.value.post_data_json["longitude"] == pytest.approx(start["longitude"])
