import pytest

from msvdtr_tf.corpus import Clip, Corpus, Row, find_clips, keep_clips, list_clips, match_ids
from msvdtr_tf.errors import UserError

SRT = "1\n00:00:01,000 --> 00:00:02,500\nbir kedi\n\n2\n00:01:00,000 --> 00:01:04,000\nbir köpek\n"


def corpus_of(*clips):
    return Corpus({"train": [Row(clip, {"en": "a cat"}) for clip in clips]}, ("en",))


def test_listing_takes_any_media_and_skips_litter(write):
    names = "b.MP4 a.jpeg in/c.rmvb .DS_Store ._b.MP4 Thumbs.db __MACOSX/d.mp4 notes.txt README"
    folder = write(dict.fromkeys(names.split(), ""))
    assert [clip.id for clip in list_clips([folder, folder / "a.jpeg"])] == ["a", "b", "c"]


def test_two_files_with_one_id_are_refused(write):
    with pytest.raises(UserError, match=r"x\.avi and .*x\.mp4"):
        list_clips([write({"x.avi": "", "x.mp4": ""})])


def test_ids_match_across_endings_and_folders_but_stay_text():
    corpus = corpus_of("x.avi", "007", "7", "1.5", "videos/y.mp4", "z", "çay", "../w")
    available = ["x", "007", "1", "y", "z.avi", "c\u0327ay", "w"]
    expected = {"x.avi": "x", "007": "007", "videos/y.mp4": "y", "z": "z.avi", "çay": "c\u0327ay"}
    assert match_ids(corpus, available) == expected


def test_an_id_cannot_point_outside_the_folder(write):
    folder = write({"x.mp4": "", "clips/y.mp4": ""})
    corpus = corpus_of("../x", str(folder / "x.mp4"), "y")
    assert list(find_clips(corpus, folder / "clips")) == ["y"]


@pytest.mark.parametrize("place", ["", "clips/"])
def test_numbered_ids_join_through_the_mapping(read, tmp_path, place):
    files = {"train.txt": "vid7\ta man runs\n", "clips/-a_b_5_15.avi": ""}
    corpus = read(files | {f"{place}youtube_mapping.txt": "-a_b_5_15 vid7\r\n"})
    clips = tmp_path / "data/clips"
    assert find_clips(corpus, clips) == {"vid7": Clip("vid7", clips / "-a_b_5_15.avi")}


def test_all_1970_names_need_no_mapping():
    names = [f"{first}{number:010}_1_9" for first in "aZ" for number in range(985)]
    assert match_ids(corpus_of("vid1", "vid986"), names) == {"vid1": names[985], "vid986": names[0]}
    assert match_ids(corpus_of("vid1"), names[1:]) == {}


def test_a_span_is_cut_from_its_video_unless_it_has_a_file(read, tmp_path):
    table = "video,start,end,tr\ntalk.mp4,1:00,1:02.5,bir kedi\ncut,5,15,bir köpek\n"
    corpus = read({"all.csv": table, "talk.mkv": "", "cut_5_15.avi": ""})
    folder = tmp_path / "data"
    assert list(find_clips(corpus, folder).values()) == [
        Clip("cut_5_15", folder / "cut_5_15.avi"),
        Clip("talk_60_62.5", folder / "talk.mkv", 60, 62.5),
    ]


def test_subtitles_give_the_same_clips_to_the_listing_and_the_corpus(read, tmp_path):
    corpus = read({"talk.tr.srt": SRT, "talk.mp4": ""})
    video = tmp_path / "data/talk.mp4"
    expected = [Clip("talk_1_2.5", video, 1, 2.5), Clip("talk_60_64", video, 60, 64)]
    assert list_clips([video]) == list(find_clips(corpus, video.parent).values()) == expected


def test_rows_without_a_clip_are_dropped_and_counted(caplog):
    kept = keep_clips(corpus_of("a", "b", "b"), ["a"])
    assert kept.clip_ids() == ["a"]
    assert kept.dropped == {"clip is missing": 2}
    assert "Dropped 2 rows whose clip is missing: b" in caplog.text


@pytest.mark.parametrize(("clip", "message"), [("vid3", "`id_map`"), (None, "names no clips")])
def test_finding_no_clip_is_an_error(clip, message):
    with pytest.raises(UserError, match=message):
        keep_clips(corpus_of(clip), ["a"])


PETS = ["kedi/001.mp4", "kedi/002.mp4", "kopek/001.mp4"]


def files_found(folder, *ids):
    clips = find_clips(corpus_of(*ids), folder)
    return {clip: found.path.relative_to(folder).as_posix() for clip, found in clips.items()}


def test_only_files_that_share_a_name_get_their_path_as_id(write):
    folder = write(dict.fromkeys(PETS, ""))
    for given in [folder], [folder / "kedi", folder / "kopek"], [folder / name for name in PETS]:
        assert [clip.id for clip in list_clips(given)] == ["kedi/001", "002", "kopek/001"]
    assert [clip.id for clip in list_clips([folder / "kedi"])] == ["001", "002"]


@pytest.mark.parametrize("spelling", ["{}/{}.mp4", "{}/{}", "./{}/{}.avi", r"C:\old\{}\{}.mp4"])
def test_ids_with_folders_find_their_own_files(write, spelling):
    ids = [spelling.format(*name.removesuffix(".mp4").split("/")) for name in PETS]
    assert files_found(write(dict.fromkeys(PETS, "")), *ids) == dict(zip(ids, PETS, strict=True))


def test_a_missing_file_is_not_replaced_by_its_namesake(write):
    folder = write(dict.fromkeys(PETS, ""))
    assert files_found(folder, "kopek/002.mp4", "kus/001.mp4") == {}
    assert files_found(folder / "kopek", *PETS) == {"kopek/001.mp4": "001.mp4"}


def test_a_renamed_folder_still_matches_with_a_warning(write, caplog):
    folder = write({"clips/x.mp4": "", "clips/y.mp4": ""})
    assert files_found(folder, "videos/x.mp4") == {"videos/x.mp4": "clips/x.mp4"}
    assert "videos/x.mp4 to clips/x" in caplog.text


def test_a_bare_name_means_the_top_file_and_is_otherwise_ambiguous(write):
    folder = write(dict.fromkeys(PETS, ""))
    with pytest.raises(UserError, match="001 could mean any of the clips kedi/001"):
        files_found(folder, "001")
    (folder / "001.mp4").touch()
    assert files_found(folder, "001.avi", "002") == {"001.avi": "001.mp4", "002": "kedi/002.mp4"}


def test_two_folders_cannot_share_one_clip():
    with pytest.raises(UserError, match="different folders"):
        match_ids(corpus_of(*PETS), ["001", "002"])


def test_spans_are_cut_from_the_video_in_their_folder(read, tmp_path):
    table = "video,start,end,tr\n1998/haber.mp4,1,2,bir kedi\n1999/haber.mp4,1,2,bir köpek\n"
    corpus = read({"all.csv": table, "1998/haber.mp4": "", "1999/haber.mp4": ""})
    clips = find_clips(corpus, tmp_path / "data")
    folders = {clip.id: clip.path.parent.name for clip in clips.values()}
    assert folders == {"1998/haber_1_2": "1998", "1999/haber_1_2": "1999"}


def test_subtitles_belong_to_the_video_in_their_folder(read, tmp_path):
    files = {"haber.tr.srt": SRT, "haber.mp4": ""}
    corpus = read({f"{year}/{name}": files[name] for year in (1998, 1999) for name in files})
    clips = find_clips(corpus, tmp_path / "data")
    assert list(clips.values()) == list_clips([tmp_path / "data"])
    assert clips["1999/haber_1_2.5"].path == tmp_path / "data/1999/haber.mp4"
