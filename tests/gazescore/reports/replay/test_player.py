import pytest
from PIL import Image

import gazescore
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.runtime.enrollment import enroll_participant
from sessions.study.loader import read_study
from tests.helpers.command_line import invoke_command
from tests.helpers.support import THREE_ITEMS, write_study

pytestmark = [pytest.mark.slow, pytest.mark.gui]

MARKUP_ID = "</script><img src=x onerror=alert(1)>"
CHECKSUM_SCRIPT = """id => {
    const canvas = document.getElementById(id);
    const values = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return values.reduce((sum, value, k) => (sum + value * (k % 251)) % 1000000007, 0);
}"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    study = write_study(
        tmp_path_factory.mktemp("replayed"), "", THREE_ITEMS.replace("q2", MARKUP_ID)
    )
    (study / "aois.csv").write_text("name,points\nwedge,0 0; 1 0; 0 1\n")
    directory = enroll_participant(read_study(study), "P1", (1280, 720))
    simulate_session(
        directory, {item: PlannedResponse(True, 4, 12) for item in ("q1", MARKUP_ID, "q3")}, 1
    )
    return directory


@pytest.fixture
def open_replay(browser, tmp_path):
    """Return a function like `replay` that opens the page, which must not fail or use a network."""
    page, unexpected_events = browser.new_page(), []

    def record_request(request):
        if not request.url.startswith(("file:", "data:")):
            unexpected_events.append(request.url)

    page.on("pageerror", lambda error: unexpected_events.append(error))
    page.on("dialog", lambda dialog: unexpected_events.append(dialog))
    page.on("request", record_request)

    def open_source(source, **options):
        page.goto(gazescore.replay(source, tmp_path / "replay.html", **options).as_uri())
        return page

    yield open_source
    page.close()
    assert unexpected_events == []


def read_clock_s(page):
    return float(page.inner_text("#clock").split()[0])


def test_replay_shows_the_datasets_pupil_and_blinks(session, open_replay):
    page, table = open_replay(session), gazescore.dataset(session.parent.parent)
    row = table.loc[table["blinks"].idxmax()]
    page.select_option("#scene", index=int(row.name))
    assert f"Pupil: {row['pupil_mm']:.2f} mm" in page.inner_text("#eyes")
    assert f"Blinks: {row['blinks']}." in page.inner_text("#eyes")
    page.evaluate("seekTo(scene.blinks[0][0] + 0.05)")
    assert page.inner_text("#current-fixation") == "Blink"
    checksum = page.evaluate(CHECKSUM_SCRIPT, "traces")
    page.evaluate("scene.pupil[1].fill(0); drawFrame()")
    assert page.evaluate(CHECKSUM_SCRIPT, "traces") != checksum


def test_session_replay_matches_the_datasets_counts(session, open_replay):
    page, table = open_replay(session), gazescore.dataset(session.parent.parent)
    assert (
        page.locator("#scene option").all_inner_texts()[1]
        == f"Item {MARKUP_ID} (answered, B, correct)"
    )
    for _, row in table.iterrows():
        assert page.inner_text("#total").startswith(f"{row['fixations']} fixations")
        for aoi in "stem", "wedge":
            cells = page.locator(f"#counts tr:has(th:text-is('{aoi}')) td").all_inner_texts()
            assert cells[:2] == [str(row[f"fixations_{aoi}"]), f"{row[f'dwell_s_{aoi}']:.2f}"]
        page.wait_for_function("() => scene.image.naturalWidth === 1280")
        page.keyboard.press("PageDown")
    assert page.is_disabled("#next")


def test_playback_follows_the_controls(session, open_replay):
    page = open_replay(session)
    page.clock.install()
    page.reload()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.click("#play")
    page.clock.run_for(1000)
    assert read_clock_s(page) == pytest.approx(1, abs=0.05)
    page.select_option("#speed", "2")
    page.clock.run_for(500)
    page.keyboard.press("Space")
    page.clock.run_for(1000)
    assert read_clock_s(page) == pytest.approx(2, abs=0.1)
    page.fill("#scrub", "3.5")
    assert read_clock_s(page) == 3.5
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#current-fixation").startswith("Fixation 1")
    width = page.locator("#traces").bounding_box()["width"]
    page.click("#traces", position={"x": 0.75 * width, "y": 20})
    assert read_clock_s(page) == pytest.approx(3, abs=0.02)
    page.click("#play")
    page.clock.run_for(1000)
    assert page.evaluate("document.getElementById('scene').selectedIndex") == 1


def test_each_layer_changes_the_image(session, open_replay):
    page = open_replay(session)
    page.wait_for_function("() => scene.image.complete")
    checksums = {page.evaluate(CHECKSUM_SCRIPT, "page")}
    for layer in "aois", "scanpath", "samples", "heat-map":
        page.click(f"#show-{layer}")
        checksums.add(page.evaluate(CHECKSUM_SCRIPT, "page"))
    assert len(checksums) == 5


def test_gaze_file_replay_shows_media_fixations_and_losses(tmp_path, open_replay):
    rows = [f"{k / 60},{0.2 + k // 60 / 4},0.5,{int(not 60 <= k < 96)},Map" for k in range(180)]
    (tmp_path / "g.csv").write_text("\n".join(["TIME,BPOGX,BPOGY,BPOGV,MEDIA_NAME", *rows]))
    Image.new("RGB", (160, 90), "blue").save(tmp_path / "map.jpg")
    page = open_replay(tmp_path / "g.csv", media=tmp_path)
    page.wait_for_function("() => scene.image.naturalWidth === 160")
    assert page.inner_text("#total") == "3 fixations"
    assert page.inner_text("#quality").startswith("80% tracked")
    read_color_script = """fraction => {
        const canvas = document.getElementById("traces");
        return [...canvas.getContext("2d").getImageData(fraction * canvas.width, 3, 1, 1).data];
    }"""
    assert page.evaluate(read_color_script, 0.2) == [0xCF, 0xE9, 0xD8, 255]
    assert page.evaluate(read_color_script, 0.4) == [0xF5, 0xB7, 0xB1, 255]


def test_replay_opens_every_real_file_format(reference_data_directory, open_replay):
    names = "all-invalid.tsv", "analysis-60hz.fixations.csv", "iohub.hdf5", "raw-rec.csv"
    paths = [reference_data_directory / "data/gazepoint" / name for name in names]
    for path in *paths, reference_data_directory / "data/coded-gaze/native/UL31_img_konijntjes.csv":
        assert (
            open_replay(path).inner_text("#total") == f"{len(gazescore.fixations(path))} fixations"
        )


def test_replay_of_a_study_suggests_a_session(session, tmp_path):
    process = invoke_command("replay", session.parent.parent, "--out", tmp_path / "r.html")
    assert process.returncode == 1
    assert process.stderr.strip().endswith(str(session))


def test_replay_never_replaces_raw_data(session):
    with pytest.raises(ValueError, match=r"\.html"):
        gazescore.replay(session, session / "gaze.csv")


def test_quality_page_shows_markup_as_text(session, browser, tmp_path):
    table = gazescore.dataset(session.parent.parent)
    table.loc[1, "tracked"] = 0.2
    gazescore.quality(table, tmp_path / "quality.html")
    page = browser.new_page()
    page.goto((tmp_path / "quality.html").as_uri())
    assert f"gaze lost: {MARKUP_ID}" in page.inner_text("tbody")
    assert (page.locator("tbody i.fault").count(), page.locator("img").count()) == (1, 0)
    page.close()


def test_gaze_file_replay_groups_visits_by_item(tmp_path, open_replay):
    rows = [f"{k / 60},{0.1 + k // 30 / 8},0.5,1,{'ab'[k // 60 % 2]}" for k in range(180)]
    (tmp_path / "g.csv").write_text("\n".join(["TIME,BPOGX,BPOGY,BPOGV,USER", *rows]))
    page = open_replay(tmp_path / "g.csv", items="markers", aois="screen")
    assert page.locator("#scene option").all_inner_texts() == ["Item a", "Item b", "Item a"]
    assert page.inner_text("#total") == "4 fixations in the counted AOIs, over 2 visits"


def read_scene_state(page):
    """Return the menu's index, the counts and a checksum of the drawn page."""
    page.wait_for_function("() => scene.image.complete && (drawFrame(), true)")
    index = page.evaluate("document.getElementById('scene').selectedIndex")
    return index, page.inner_text("aside"), page.evaluate(CHECKSUM_SCRIPT, "page")


def test_chosen_item_survives_back_and_reload(session, open_replay):
    page = open_replay(session)
    first_state = read_scene_state(page)
    page.select_option("#scene", index=1)
    expected = read_scene_state(page)
    assert expected[2] != first_state[2]
    page.goto("about:blank")
    page.go_back()
    assert read_scene_state(page) == expected
    page.reload()
    assert read_scene_state(page) == expected


def test_fragment_selects_an_item_and_its_visit(tmp_path, open_replay):
    items = ["first", "a+b &é", "other", "a+b &é"]
    rows = [f"{k / 60},{0.1 + k // 30 / 10},0.5,1,{items[k // 60]}" for k in range(240)]
    path = tmp_path / "g.csv"
    path.write_text("\n".join(["TIME,BPOGX,BPOGY,BPOGV,USER", *rows]), encoding="utf-8")
    page = open_replay(path, items="markers", aois="screen")
    url = page.url
    page.select_option("#scene", index=3)
    assert page.url == f"{url}#item=a%2Bb%20%26%C3%A9&visit=2"
    page.reload()
    assert page.evaluate("scene.clockOffset") == pytest.approx(3, abs=0.1)
    for fragment, index in ("a+b%20%26é", 1), ("OTHER", 2), ("absent", 0):
        page.goto(f"{url}#item={fragment}")
        page.wait_for_function(f"() => getElement('scene').selectedIndex === {index}")
        assert page.evaluate("scene.clockOffset") == pytest.approx(index, abs=0.1)
        assert page.is_visible("#not-found") == (fragment == "absent")


@pytest.mark.parametrize("control", ["#scrub", "#overview"])
def test_dragging_past_the_end_stops_playback_in_the_same_item(session, open_replay, control):
    page = open_replay(session)
    page.clock.install()
    page.reload()
    page.select_option("#speed", "16")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.click("#play")
    box = page.locator(control).bounding_box()
    for fraction in 0.5, 0.95, 1.005, 1.01:
        page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2)
        if fraction == 0.5:
            page.mouse.down()
        page.clock.run_for(300)
    page.mouse.up()
    page.clock.run_for(300)
    assert page.input_value("#scene").startswith("Item q1")
    assert read_clock_s(page) == pytest.approx(page.evaluate("scene.duration"), abs=0.01)
    assert page.inner_text("#play") == "Play"


def test_shortcut_keys_operate_only_the_focused_control(session, open_replay):
    page = open_replay(session)
    page.press("#next", "Space")
    assert page.input_value("#scene").startswith(f"Item {MARKUP_ID}")
    page.press("#show-heat-map", "Space")
    assert page.is_checked("#show-heat-map")
    page.press("#counts th >> nth=1", "Space")
    page.press("#speed", "PageDown")
    assert page.input_value("#speed") == "16"
    assert page.input_value("#scene").startswith(f"Item {MARKUP_ID}")
    page.press("#scene", "Space")
    assert page.inner_text("#play") == "Play"


def test_space_plays_when_no_control_has_the_focus(session, open_replay):
    page = open_replay(session)
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Pause"


def test_counts_stay_sorted_in_the_next_scene(session, open_replay):
    page = open_replay(session)
    page.click("#counts th >> nth=1")
    page.click("#next")
    counts = list(map(int, page.locator("#counts td:nth-child(2)").all_inner_texts()))
    assert counts == sorted(counts) and counts[0] < counts[-1]
