"""The web console, in Chromium."""

import csv
import re
import subprocess
from importlib.resources import files

import pytest
from playwright.sync_api import expect
from support.appends import append
from support.ingesting import numbered
from support.peers import connect_duckdb
from support.served import fresh_name

MARKUP = "<img src=x onerror=alert(1)>"
ODD_NAME = "a/b?c#d %41 " + MARKUP


@pytest.fixture
def server(calve, serve):
    server = serve("--warehouse", "lake", "--name", "analytics").server
    credential = server.add("loader", "writer")
    calve.options = ["--catalog", server.uri, "--set", f"credential={credential}"]
    calve.export("SELECT range AS id, {'city': 'Oslo'} AS place FROM range(3)", table="shop.orders")
    calve.export("SELECT 1 AS id", table="payroll.salaries")
    return server


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def rows_of(page, label):
    return page.get_by_role("region", name=label).locator("tbody tr")


def log_in(page, server, role, *namespaces, at=""):
    """By the keyboard alone."""
    name, secret = server.add(fresh_name(), role, *namespaces).split(":")
    page.goto(f"{server.uri}/ui/#/{at}")
    page.get_by_label("Client id").focus()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type(secret + "\n")
    expect(button(page, "Log out")).to_be_visible()
    return secret


def test_a_newcomer_finds_a_table_and_reads_it(calve, server, page):
    calve.run("sql", "CREATE VIEW shop.large AS SELECT id FROM shop.orders WHERE id > 1")
    calve.run("sql", "ALTER TABLE shop.orders ADD COLUMN note VARCHAR")
    append(calve, [{"id": 2**53 + 1, "note": "late"}], table="shop.orders")
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/ui/")[0].split("/v1/")[0]))
    log_in(page, server, "reader")
    expect(page.get_by_text("commit by loader")).not_to_have_count(0)
    page.get_by_label("Search").press_sequentially("SHOP ord")
    expect(rows_of(page, "Tables")).to_have_text(
        [re.compile(r"shop.orders4.*KiB.*just now.*healthy")]
    )
    link(rows_of(page, "Tables"), "shop.orders").click()
    expect(rows_of(page, "Columns")).to_contain_text(["id", "place", "city", "note"])
    expect(button(page, "Maintain…")).to_have_count(0)

    link(page, "Rows").click()
    page.get_by_label("Filter").fill("nope = 1")
    button(page, "Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("nope")
    page.get_by_label("Filter").fill("id > 2")
    button(page, "Apply").click()
    page.reload()
    expect(rows_of(page, "Rows")).to_have_text([f"{2**53 + 1}nulllate"])
    link(page, "History").click()
    expect(rows_of(page, "Commits")).to_contain_text(
        [re.compile(r"main.*\+1.*added note string.*loader"), "+3"]
    )
    link(rows_of(page, "Commits").last, "Rows").click()
    expect(rows_of(page, "Rows")).to_have_count(3)
    link(page, "Storage").click()
    expect(page.get_by_role("img", name="Rows in data files over time, now 4")).to_be_visible()
    expect(page.get_by_role("listitem").first).to_have_text("under 64 KiB2")
    page.goto(f"{server.uri}/ui/#/view/shop/large")
    expect(page.locator("pre")).to_contain_text("id > 1")
    assert hosts == {server.uri}


def test_a_limited_principal_sees_only_its_namespaces(server, page):
    log_in(page, server, "admin", "shop")
    expect(rows_of(page, "Tables")).to_contain_text(["shop.orders"])
    link(page, "Activity").click()
    expect(rows_of(page, "Changes")).to_contain_text(["shop.orders"])
    assert "payroll" not in page.content() and "principal" not in page.inner_text("main")
    for place in "table/payroll/salaries/rows", "principals":
        page.goto(f"{server.uri}/ui/#/{place}")
        expect(page.get_by_role("alert")).to_be_visible()


def test_the_api_obeys_roles_and_namespaces(api):
    api.create()
    reader, stranger = api.as_new("reader"), api.as_new("admin", "elsewhere")
    for end in "", "/rows", "/history", "/growth", "/files":
        reader.call("GET", f"/ui/api/~/tables/t{end}")
        stranger.call("GET", f"/ui/api/~/tables/t{end}", status=403)
    for caller in reader, stranger:
        for action in "maintain", "tag", "rollback":
            caller.call("POST", f"/ui/api/~/tables/t/{action}", {"preview": True}, 403)
        caller.call("POST", "/ui/api/principals", {"name": "x", "role": "admin"}, 403)
    stranger.call("POST", "/ui/api/summaries", {"tables": [api.identifier("t")]}, 403)
    assert stranger.call("GET", "/ui/api/catalog") == stranger.call("GET", "/ui/api/activity") == []


def test_a_tag_that_is_named_like_a_snapshot_does_not_hide_it(calve, serve):
    api = serve("--warehouse", "lake", "--anonymous", "writer")
    calve.options = ["--catalog", api.server.uri]
    for id in 1, 2:
        append(calve, [{"id": id}])
    table = "/ui/api/~/tables/t"
    second, first = (commit["id"] for commit in api.call("GET", f"{table}/history")["commits"])
    api.call("POST", f"{table}/tag", {"name": first, "snapshot": second})
    assert api.call("GET", f"{table}/rows?at={first}")["rows"] == [["1"]]


def test_a_writer_tags_rolls_back_and_maintains(calve, server, page):
    for id in range(3, 9):
        append(calve, [{"id": id}], table="shop.orders")
    log_in(page, server, "writer", at="table/shop/orders/history")
    dialog, commits = page.get_by_role("dialog"), rows_of(page, "Commits")
    expect(page.get_by_text("7 files to compact")).to_be_visible()
    button(commits.last, "Tag…").click()
    dialog.get_by_label("Name").fill("first")
    page.keyboard.press("Enter")
    expect(commits.last).to_contain_text("tag first")

    button(commits.nth(1), "Roll back…").click()
    expect(dialog).to_contain_text("Commits undone1Rows now9Rows afterwards8")
    append(calve, [{"id": 9}], table="shop.orders")
    button(dialog, "Roll back").click()
    expect(dialog.get_by_role("alert")).to_contain_text("changed since the preview")
    page.keyboard.press("Escape")
    button(commits.nth(1), "Roll back…").click()
    button(dialog, "Roll back").click()
    expect(commits.nth(2)).to_contain_text("main")

    button(page, "Maintain…").click()
    expect(dialog).to_contain_text("Files to rewrite6")
    assert len(calve.rows("files", "shop.orders")) == 6
    button(dialog, "Maintain").click()
    expect(dialog).to_contain_text("The table is maintained")
    assert len(calve.rows("files", "shop.orders")) == 1
    assert calve.ids(table="shop.orders") == list(range(8))


def test_an_admin_manages_principals_and_the_settings_connect(calve, server, page):
    log_in(page, server, "admin", at="principals")
    dialog = page.get_by_role("dialog")
    button(page, "Add a principal…").click()
    dialog.get_by_label("Name", exact=True).fill("ana")
    dialog.get_by_label("Namespaces, one").fill("hr, shop")
    button(dialog, "Add").click()
    first = dialog.locator("pre").inner_text()
    button(dialog, "Close").click()
    button(page, "Rotate ana").click()
    button(dialog, "Rotate").click()
    second = dialog.locator("pre").inner_text()
    button(dialog, "Close").click()

    def lists(secret):
        calve.options = ["--catalog", server.uri, "--set", f"credential=ana:{secret}"]
        return calve.attempt("ls").stdout

    assert (lists(first), b"orders" in lists(second), b"payroll" in lists(second)) == (
        b"",
        True,
        False,
    )
    button(page, "Remove ana").click()
    button(dialog, "Remove").click()
    expect(button(page, "Remove ana")).to_have_count(0)
    assert lists(second) == b""


def test_the_settings_to_connect_work(calve, server, page, capsys):
    secret = log_in(page, server, "reader", at="connect")
    exec(page.locator("pre").inner_text().replace("YOUR_SECRET", secret), {})
    assert "shop" in capsys.readouterr().out
    link(page.get_by_label("Clients"), "calve").click()
    command = page.locator("pre", has_text="calve ls").inner_text().replace("YOUR_SECRET", secret)
    assert b"orders" in subprocess.check_output(["bash", "-c", command], cwd=calve.directory)
    link(page.get_by_label("Clients"), "DuckDB").click()
    script = page.locator("pre", has_text="ATTACH").inner_text().replace("YOUR_SECRET", secret)
    [httpfs] = files("duckdb_extension_httpfs").glob("extensions/*/httpfs.duckdb_extension")
    with connect_duckdb() as duck:
        assert "orders" in str(duck.execute(f"LOAD '{httpfs}'; {script}").fetchall())


def test_text_stays_text(calve, server, page, tmp_path):
    values = [MARKUP, "=1+1", " @SUM(A1)", "-2+3", "-2.5", 'a,"b"\nc']
    table = f'shop."{ODD_NAME}"'
    append(calve, [{"=name": value} for value in values], table=table)
    calve.run(
        "alter", table, "--property", f"note={MARKUP}", "--property", "s3.secret-access-key=k3y"
    )
    log_in(page, server, "reader")
    link(rows_of(page, "Tables"), f"shop.{ODD_NAME}").click()
    expect(page.get_by_role("definition").filter(has_text=MARKUP).last).to_have_text(MARKUP)
    assert "k3y" not in page.content()
    link(page, "Rows").click()
    expect(rows_of(page, "Rows").first).to_have_text(MARKUP)
    with page.expect_download() as download:
        button(page, "Download these as CSV").click()
    download.value.save_as(tmp_path / "rows.csv")
    with open(tmp_path / "rows.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=name", MARKUP, "'=1+1", "' @SUM(A1)", "'-2+3", *values[-2:]]
    page.set_viewport_size({"width": 360, "height": 700})
    for place in "", "activity", "connect", "table/shop/orders", "table/shop/orders/history":
        page.goto(f"{server.uri}/ui/#/{place}")
        page.wait_for_load_state("networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_no_other_site_can_use_an_anonymous_role(calve, serve, page):
    api, other = (serve("--warehouse", "lake", "--anonymous", "admin") for _ in range(2))
    api.in_new("db").create()
    page.goto(api.server.uri)
    expect(rows_of(page, "Tables")).to_contain_text(["db.t"])
    page.goto(f"{other.server.uri}/health")
    attack = """async (url) => {
        const request = {method: "POST", body: '{"preview": false}'};
        await fetch(url, {...request, mode: "no-cors"}).catch(() => {});
        await fetch(url, {...request, headers: {"X-Calve-Console": "1"}}).catch(() => {});
    }"""
    page.evaluate(attack, f"{api.server.uri}/ui/api/namespaces/db/tables/t/maintain")
    assert 'maintain" 403' in api.server.log() and 'maintain" 200' not in api.server.log()
    page.goto(f"http://rebound.test:{api.server.port}/ui/")
    expect(page.get_by_role("alert")).to_contain_text("needs a token")


def test_calve_ui_has_a_link_that_works_once(calve, page, browser):
    calve.export("SELECT 7 AS id")
    with calve.start("ui") as process:
        try:
            address = process.stderr.readline().decode().split()[-1]
            page.goto(address)
            link(rows_of(page, "Tables"), "db.t").click()
            link(page, "Rows").click()
            page.reload()
            expect(rows_of(page, "Rows")).to_have_text(["7"])
            with browser.new_context() as stranger:
                tab = stranger.new_page()
                tab.goto(address)
                expect(tab.get_by_role("alert")).to_contain_text("has been used")
        finally:
            process.terminate()


def test_single_sign_on(serve, provider, page):
    server = serve("--warehouse", "lake", *provider.options, "--oidc-client-id", "console").server
    provider.start(redirect=f"{server.uri}/ui/")
    page.goto(f"{server.uri}/ui/#/connect")
    button(page, "Log in with single sign-on").click()
    page.locator("[name=login]").fill("ana")
    page.locator("[name=password]").fill("any")
    button(page, "Sign-in").click()
    button(page, "Continue").click()
    expect(page.get_by_role("banner")).to_contain_text("oidc:ana reader")
    assert page.url == f"{server.uri}/ui/#/connect"


def test_the_status_page_of_ingest(ingest, page):
    ingest.top["token"] = "s3cret"
    ingest.start(columns="id long not null")
    login = {"Authorization": "Bearer s3cret"}
    ingest.commit(numbered(1, 2, 3), headers=login)
    ingest.send([{"id": "x"}], wait=True, headers=login)
    page.goto(f"http://127.0.0.1:{ingest.port}/")
    page.get_by_label("token").fill("s3cret")
    page.keyboard.press("Enter")
    expect(rows_of(page, "Routes").locator("td").nth(3)).to_have_text("3")
    expect(rows_of(page, "Dead letters")).to_contain_text(["does not parse"])
    ingest.kill()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_the_status_page_of_sync(mirrors, run, page):
    run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    with mirrors.following() as service:
        page.goto(f"http://127.0.0.1:{service.port}/ui/")
        expect(rows_of(page, "Tables").locator("td").nth(2)).to_have_text("2")
        run("INSERT INTO t VALUES (3)")
        expect(rows_of(page, "Tables").locator("td").nth(2)).to_have_text("3")
