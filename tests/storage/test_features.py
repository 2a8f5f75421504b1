import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import ArrayFeatures, FeatureOrigin, open_features

ARRAYS = {
    "-a_b_5_15": np.arange(12, dtype=np.float16).reshape(3, 4),
    "007": np.array([1.5, 2, 3, 4]),
    "çay.v2": np.asfortranarray(np.arange(8, dtype=">i4").reshape(2, 4)),
}


def npy_folder(path, arrays, pattern="{}.npy"):
    path.mkdir()
    for clip_id, array in arrays.items():
        np.save(path / pattern.format(clip_id), array)
    (path / "._007.npy").write_bytes(b"litter")
    (path / "notes.txt").touch()


def npz(path, arrays, save=np.savez):
    with path.open("wb") as file:
        save(file, **arrays)


def hdf5(path, arrays, pattern="{}"):
    with h5py.File(path, "w") as file:
        for clip_id, array in arrays.items():
            file[pattern.format(clip_id)] = array


FORMS = {
    "npy": npy_folder,
    "avi.npy": lambda path, arrays: npy_folder(path, arrays, "{}.avi.npy"),
    "npz": npz,
    "compressed npz": lambda path, arrays: npz(path, arrays, np.savez_compressed),
    "hdf5": hdf5,
    "hdf5, one group": lambda path, arrays: hdf5(path, arrays, "features/{}.mp4"),
    "hdf5, a group an id": lambda path, arrays: hdf5(path, arrays, "{}/c3d"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same_from_many_threads(tmp_path, form):
    FORMS[form](tmp_path / "features", ARRAYS)
    features = open_features(tmp_path / "features")
    assert features.ids == list(features) == list(ARRAYS)
    assert features.origin is None
    assert "007" in features and "7" not in features
    assert features.check(ARRAYS) == features.check(ARRAYS, 4) == (3, 4)
    features["007"][:] = 0  # a caller's own copy
    wanted = list(ARRAYS) * 20
    with ThreadPoolExecutor(4) as threads:
        for clip_id, found in zip(wanted, threads.map(features.__getitem__, wanted), strict=True):
            expected = np.atleast_2d(ARRAYS[clip_id]).astype(np.float32)
            np.testing.assert_array_equal(found, expected, strict=True)


def test_a_compressed_array_is_unpacked_once(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "features.npz", **ARRAYS)
    features = open_features(tmp_path / "features.npz")
    first = features["007"]
    monkeypatch.delattr(zipfile.ZipFile, "open")
    np.testing.assert_array_equal(features["007"], first)


def test_no_more_is_kept_unpacked_than_the_budget(tmp_path, monkeypatch):
    monkeypatch.setattr("msvdtr_tf.storage.features._MAX_UNPACKED_BYTES", 250_000)
    arrays = {str(number): np.full(25_000, number, "float32") for number in range(40)}
    np.savez_compressed(tmp_path / "features.npz", **arrays)
    features = open_features(tmp_path / "features.npz")
    tracemalloc.start()
    try:
        assert [features[name][0, 0] for name in arrays] == list(range(40))
        assert tracemalloc.get_traced_memory()[0] < 2_000_000  # all of them would be twice that
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("bad", "width", "message"),
    [
        ([[0, 1, np.nan, 3]], None, "of bad .* NaN or infinity"),
        ([[0, 1, -np.inf, 3]], 4, "of bad .* NaN or infinity"),
        ([[0, 1, 1e300, 3]], 4, "of bad .* NaN or infinity"),
        (np.ones((2, 5)), None, "of bad .* width 5, but those of good have width 4"),
        (np.ones((2, 4)), 6, "of good .* width 4, but the model takes width 6"),
        (np.ones((0, 4)), None, r"of bad .* shape \(0, 4\)"),
        (np.ones((2, 7, 4)), None, r"of bad .* shape \(2, 7, 4\)"),
        (["a", "b"], None, "of bad .* Give numbers"),
    ],
)
def test_check_names_the_clip_and_the_fault(bad, width, message):
    with pytest.raises(UserError, match=message):
        ArrayFeatures({"good": np.ones(4), "bad": bad}).check(["good", "bad"], width)


def test_missing_ids_are_named_beside_some_that_exist():
    with pytest.raises(UserError, match=r"no features for x, y .* ids there are -a_b_5_15, 007"):
        ArrayFeatures(ARRAYS).check(["007", "x", "y"])


def test_renamed_shows_only_the_new_ids_and_keeps_the_origin():
    origin = FeatureOrigin("pixels", 3, "plain", "none")
    features = ArrayFeatures(ARRAYS, origin)
    view = features.renamed({"vid2": "007", "vid1": "007"})
    assert (view.ids, view.origin) == (["vid2", "vid1"], origin)
    assert view.renamed({"again": "vid1"})["again"].tolist() == [[1.5, 2, 3, 4]]
    with pytest.raises(UserError, match="no features for 007"):
        view["007"]
    with pytest.raises(UserError, match="no features for absent"):
        features.renamed({"vid1": "absent"})


@pytest.mark.parametrize("form", ["npy", "npz"])
def test_a_pickle_is_never_loaded(tmp_path, form):
    FORMS[form](tmp_path / "features", {"clip": np.array([{"a": 1}])})
    with pytest.raises(UserError, match=r"clip\.npy.*only numbers"):
        open_features(tmp_path / "features")["clip"]


@pytest.mark.parametrize("form", ["npy", "npz", "hdf5"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_a_truncated_file_is_named(tmp_path, form, kept):
    path = tmp_path / "cut"
    FORMS[form](path, {"clip": np.ones((30, 40))})
    file = path / "clip.npy" if form == "npy" else path
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    with pytest.raises(UserError, match=r"cut.*complete"):
        open_features(path).check(["clip"])


def test_two_files_for_one_id_are_refused(tmp_path):
    npy_folder(tmp_path / "features", {"x": np.ones(2), "x.avi": np.zeros(2)})
    with pytest.raises(UserError, match="two arrays for the id x"):
        open_features(tmp_path / "features")


def test_a_place_without_features_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds no features"):
        open_features(tmp_path)
    with pytest.raises(UserError, match=r"absent\.npz: No such file"):
        open_features(tmp_path / "absent.npz")


def test_a_header_that_asks_for_petabytes_is_named(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (2**30, 2**30)}
    with zipfile.ZipFile(tmp_path / "f.npz", "w") as archive, archive.open("a.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(UserError, match=r"Cannot read features from a\.npy in .*f\.npz"):
        open_features(tmp_path / "f.npz")["a"]
