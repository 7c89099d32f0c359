import numpy as np
import pytest

from calotype.engine.config.resolve import resolve
from calotype.errors import CalotypeError
from calotype.media.images import write_image
from calotype.recipes.face.collection import TEST, TRAIN, VALIDATION, Collection
from calotype.recipes.face.data import Faces
from calotype.recipes.face.settings import CELEBA_ATTRIBUTES, PAPER_ATTRIBUTES, PRESETS, FaceSettings
from calotype.recipes.face.training import Face
from tests.shared import DATA


def settings(**data):
    return resolve(FaceSettings, PRESETS["tiny"], {"data": data})


def lay_out(root, images, texts):
    for name in images:
        write_image(root / name, np.zeros((20, 16, 3), np.uint8))
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def labels_by_name(collection, *splits):
    items = [item for split in splits or (TRAIN, VALIDATION, TEST) for item in collection.split(split)]
    return {item.path.name: item.labels.astype(int).tolist() for item in items}


LAYOUTS = {
    "celeba": (
        "Img/img_align_celeba",
        {
            "Anno/list_attr_celeba.txt": "3\nBald Male\n10.jpg -1  1\n2.jpg  1 -1\n1.jpg  1  1\n",
            "Anno/list_bbox_celeba.txt": "3\nimage_id x_1\n10.jpg 95\n",
            "Eval/list_eval_partition.txt": "1.jpg 0\n2.jpg 1\n10.jpg 2\n",
        },
    ),
    "kaggle": (
        "img_align_celeba/img_align_celeba",
        {
            "list_attr_celeba.csv": "image_id,Bald,Male\n10.jpg,-1,1\n2.jpg,1,-1\n1.jpg,1,1\n",
            "list_eval_partition.csv": "image_id,partition\n1.jpg,0\n2.jpg,1\n10.jpg,2\n",
        },
    ),
    "plain, with other suffixes and cases": (
        ".",
        {
            "people.csv": "file;Bald;Male\n10.PNG;FALSE;TRUE\n2.JPG;TRUE;FALSE\n./1.jpg;TRUE;TRUE\n",
            "README.txt": "Some faces.",
            "splits.csv": "file,split\n1.jpg,train\n2.jpg,val\n10.jpg,test\n",
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_joined_by_name(tmp_path, layout):
    folder, texts = LAYOUTS[layout]
    lay_out(tmp_path, [f"{folder}/{number}.jpg" for number in (1, 2, 10)], texts)
    collection = Collection(tmp_path, ["male", "Bald"])
    splits = [labels_by_name(collection, split) for split in (TRAIN, VALIDATION, TEST)]
    assert splits == [{"1.jpg": [1, 1]}, {"2.jpg": [0, 1]}, {"10.jpg": [1, 0]}]
    assert (collection.attributes, collection.skipped) == (["Male", "Bald"], [])


def test_columns_without_a_header_are_chosen_by_number(tmp_path):
    lay_out(tmp_path, ["a.jpg", "b.jpg"], {"attr.txt": "b.jpg 1 -1 -1\na.jpg -1 -1 1\n"})
    chosen = settings(attributes=[2, 0])
    assert labels_by_name(Collection(tmp_path, chosen.data.attributes, chosen.data.images)) == {
        "a.jpg": [1, 0],
        "b.jpg": [0, 1],
    }


def test_celeba_defaults_to_the_papers_attributes(tmp_path):
    table = f"1\n{' '.join(CELEBA_ATTRIBUTES)}\n0.jpg {' '.join(['1'] * 40)}\n"
    lay_out(tmp_path, ["CelebA-HQ-img/0.jpg"], {"CelebAMask-HQ-attribute-anno.txt": table})
    assert Collection(tmp_path).attributes == list(PAPER_ATTRIBUTES)


def test_without_a_partition_neither_order_nor_new_rows_move_an_image(tmp_path):
    names, tests = [f"{number}.png" for number in range(30)], []
    lay_out(tmp_path, names, {})
    for order in (names[:20], names[::-1]):
        (tmp_path / "labels.csv").write_text("file,A\n" + "".join(f"{name},1\n" for name in order))
        collection = Collection(tmp_path)
        tests.append(set(labels_by_name(collection, TEST)))
        assert set(labels_by_name(collection, TRAIN)) == set(order) - tests[-1]
    assert tests[0] == tests[1] & set(names[:20]) != set()


def test_everything_left_out_is_listed(tmp_path):
    root = tmp_path / "data"
    table = "file,A\na.png,1\nb.png,0\ngone.png,1\ncut.png,0\n../secret.png,1\nunsplit.png,0\na.jpg,0\n"
    images = ["a.png", "b.png", "extra.png", "unsplit.png", "masks/1.png", "masks/2.png", "../secret.png"]
    lay_out(root, images, {"attr.csv": table, "cut.png": "", "partition.txt": "a.png 0\nb.png 0\ncut.png 0\n"})
    data = Face.training_data(root, settings())
    assert {item.path.name for faces in (data.train, data.validation) for item in faces.items} == {"a.png", "b.png"}
    listed = "\n".join(f"{path.name}: {reason}" for path, reason in data.skipped)
    words = ["'gone.png' is not", "'../secret.png' is not", "unsplit.png: the partition", "'a.jpg' is a second row"]
    words += ["extra.png: it has no row", "masks: none of its 2 images", "cut.png: "]
    assert [word for word in words if word not in listed] == [] and len(data.skipped) == len(words)


def test_namesakes_need_a_folder_and_two_tables_need_a_choice(tmp_path):
    table = "file,A\na.png,1\n"
    lay_out(tmp_path, ["aligned/a.png", "wild/a.png"], {"attr.csv": table, "attr.txt": table})
    with pytest.raises(CalotypeError, match="2 files that could be the attribute table"):
        Collection(tmp_path)
    with pytest.raises(CalotypeError, match=r"data\.images=FOLDER"):
        Collection(tmp_path / "attr.csv")
    (item,) = Collection(tmp_path / "attr.csv", images_folder="wild").split(TRAIN)
    assert item.path == tmp_path / "wild" / "a.png"
    with pytest.raises(CalotypeError, match="leads outside"):
        Collection(tmp_path / "attr.csv", images_folder="../other")


@pytest.mark.parametrize(("images", "message"), [([], "no images in"), (["a.png"], "no attribute table in")])
def test_an_incomplete_folder_is_named(tmp_path, images, message):
    lay_out(tmp_path, images, {})
    with pytest.raises(CalotypeError, match=f"{message} {tmp_path}"):
        Face.training_data(tmp_path, settings())


def test_images_are_cut_to_their_central_square(tmp_path):
    picture = np.zeros((60, 40, 3), np.uint8)
    picture[10:50] = 200
    write_image(tmp_path / "a.png", picture)
    (tmp_path / "attr.csv").write_text("file,A\na.png,1\n")
    faces = Faces(Collection(tmp_path).split(TRAIN), settings())
    np.testing.assert_array_equal(faces.example(0).image, np.full((16, 16, 3), 200))


def test_init_needs_the_same_attributes():
    with pytest.raises(CalotypeError, match=r"A, B, but the data's table gives B, A"):
        Face.inherit_facts({"attributes": ["A", "B"]}, {"attributes": ["B", "A"]})


@pytest.mark.shared
def test_the_shared_faces():
    data = Face.training_data(DATA / "face", settings())
    assert (len(data.train), len(data.validation), data.skipped) == (2850, 150, [])
    assert data.facts["attributes"] == ["Male", "Age_50_Plus"]
    assert data.facts["attribute_shares"] == pytest.approx([1 / 2, 1 / 3], abs=0.02)


@pytest.mark.parametrize("above", ["", "images/"])
def test_a_folder_for_each_class(tmp_path, above):
    lay_out(tmp_path, [f"{above}cat/a.png", f"{above}cat/old/b.png", f"{above}big dog/c.png", "cover.png"], {})
    collection = Collection(tmp_path)
    assert collection.attributes == ["big dog", "cat"]
    assert labels_by_name(collection) == {"a.png": [0, 1], "b.png": [0, 1], "c.png": [1, 0]}
    assert [(path.name, reason) for path, reason in collection.skipped] == [("cover.png", "it is in no class's folder")]
    assert labels_by_name(Collection(tmp_path, ["CAT"])) == {"a.png": [1], "b.png": [1], "c.png": [0]}


def test_classes_inside_folders_that_name_the_splits(tmp_path):
    lay_out(tmp_path, ["train/0/a.png", "train/1/b.png", "Val/1/c.png", "test/0/d.png"], {})
    collection = Collection(tmp_path)
    found = [labels_by_name(collection, split) for split in (TRAIN, VALIDATION, TEST)]
    assert found == [{"a.png": [1, 0], "b.png": [0, 1]}, {"c.png": [0, 1]}, {"d.png": [1, 0]}]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (["only/a.png", "only/b.png"], "no attribute table"),
        (["train/a.png", "test/b.png"], "no attribute table"),
        ([f"person {number}/a.png" for number in range(33)], "too many to be classes"),
    ],
)
def test_folders_that_are_no_classes(tmp_path, images, message):
    lay_out(tmp_path, images, {})
    with pytest.raises(CalotypeError, match=message):
        Collection(tmp_path)


def test_a_run_from_before_classes_were_noted_keeps_its_facts(tmp_path):
    lay_out(tmp_path, [f"{name}/{number}.png" for name in ("cat", "dog") for number in range(4)], {})
    found = Face.training_data(tmp_path, settings()).facts
    assert found["_categories"] == [[0, 1]]
    stored = {name: value for name, value in found.items() if name != "_categories"}
    assert Face.inherit_facts(stored, found) == stored
