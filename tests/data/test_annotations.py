"""Lists and annotations of images, as people write them: each record is delivered, or named in an error."""

import json
from pathlib import Path

import pytest
from data import layouts
from data.layouts import picture, pictures, write
from data.reading import column

from zoospore import dataset

BOX = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>7</xmax><ymax>9</ymax></bndbox>"


def annotation(*names, more="", head=""):
    objects = "".join(f"<object><name>{name}</name>{BOX}{more}</object>" for name in names)
    return f"{head}<annotation>{objects}</annotation>"


def voc(annotations, listed=None):
    for name, content in annotations.items():
        write(f"voc/JPEGImages/{name}.jpg", picture())
        write(f"voc/Annotations/{name}.xml", content)
    write("voc/ImageSets/Main/train.txt", listed or "\n".join(annotations))
    return dataset.VOCDataset("voc", "Detection", shuffle=False)


def test_each_line_of_a_voc_image_set_is_a_row():
    data = voc({"a": annotation("cat"), "a (2)": annotation("dog")}, "\ufeffa \r\na (2)\r\n\r\na (2)")
    assert column(data, 2) == [[[0]], [[1]], [[1]]]


def test_voc_suffixes_in_upper_case():
    pictures("voc", "JPEGImages/a.JPG SegmentationClass/a.PNG")
    write("voc/ImageSets/segmentation/Train.txt", "a\na\n")
    assert list(map(bytes, column(dataset.VOCDataset("voc"), 1))) == [picture(1)] * 2


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [
        ("GB2312", "gbk"),
        ("utf8", "utf-8"),
        ("UTF-8", "utf-8-sig"),
        ("UTF-16", "utf-16"),
        ("UTF-16", "utf-8"),
    ],
)
def test_voc_in_its_declared_encoding(declared, encoding):
    content = annotation(*"猫狗喆", head=f'\n<?xml version="1.0" encoding="{declared}"?>')
    assert voc({"a": content.encode(encoding)}).get_class_indexing() == {"喆": 0, "狗": 1, "猫": 2}


def test_voc_classes_are_numbered_in_the_order_of_their_bytes():
    content = annotation("人", "车", head='<?xml version="1.0" encoding="GB2312"?>')
    assert column(voc({"a": content.encode("gb2312")}), 2) == [[[1], [0]]]


def test_voc_xml_that_is_not_well_formed():
    content = annotation("R&D", "a&amp;b", more="<path>文件夹</path>").replace("tion>", 'tion xmlns="x">', 1)
    assert list(voc({"a": content.encode("gbk")}).get_class_indexing()) == ["R&D", "a&b"]


@pytest.mark.parametrize(
    ("text", "flag"), [("Unspecified", 0), ("false", 0), ("", 0), ("1.0", 1), (" 1 ", 1)]
)
def test_voc_flags(text, flag):
    data = voc({"a": annotation("cat", more=f"<difficult>{text}</difficult><truncated>{text}</truncated>")})
    assert column(data, 3) == column(data, 4) == [[[flag]]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (annotation(), "no <object>"),
        (annotation(""), "no <name>"),
        (annotation("cat").replace("xmin", "x"), "no <xmin>"),
        (annotation("cat").replace(">7<", ">1<"), "ends before it starts"),
        (annotation("汽车").encode("gbk"), "not in the encoding"),
        (annotation("cat", head='<?xml version="1.0" encoding="odd"?>'), "unknown encoding: odd"),
        (annotation("&a;", head='<!DOCTYPE a [<!ENTITY a "b">]>'), "entities"),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_bad_voc_annotation_is_named(content, cause):
    with pytest.raises(RuntimeError, match=rf"bad\.xml.*{cause}"):
        voc({"good": annotation("cat"), "bad": content})


def coco(changes, task="Detection", second=(2, "2.jpg")):
    pictures("coco", "1.jpg 2.jpg")
    first = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 2, 2], "segmentation": [[1, 2]], "iscrowd": 0}
    content = {
        "images": [{"id": number, "file_name": name} for number, name in ((1, "1.jpg"), second)],
        "annotations": [first, first | {"image_id": 2} | changes],
        "categories": [{"id": "1", "name": "cat"}],
    }
    return dataset.CocoDataset("coco", write("coco.json", json.dumps(content)), task, shuffle=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([{"image_id": "2"}], r"annotations\[1\] has the 'image_id' '2'"),
        ([{"image_id": 9}], "'image_id' 9, which no image has"),
        ([{}, "Detection", (1, "2.jpg")], "both have the id 1"),
        ([{"bbox": [0, None, 2, 2]}], "lacks a number"),
        ([{"segmentation": {"counts": "42"}, "iscrowd": 1}, "Stuff"], "compressed"),
    ],
)
def test_a_bad_coco_annotation_is_named(arguments, cause):
    with pytest.raises(RuntimeError, match=rf"coco\.json.*{cause}"):
        coco(*arguments)


def test_coco_in_other_forms():
    assert coco({}).get_class_indexing() == {"cat": [1]}
    assert column(coco({"segmentation": {"counts": [4, 2]}}, "Stuff"), 1) == [[[1, 2]], [[4, 2]]]
    assert column(coco({"segmentation": [4, 2]}, "Stuff"), 1)[1] == [[4], [2]]
    assert column(coco({"category_id": 3}, second=(2, "1.jpg")), 2) == [[[1], [3]]] * 2


@pytest.mark.parametrize(
    ("reader", "folder"),
    [
        (dataset.ImageFolderDataset, "cat"),
        (dataset.Caltech256Dataset, "001.cat"),
        (dataset.Caltech101Dataset, "101_ObjectCategories/cat"),
        (dataset.OmniglotDataset, "images_background/greek/one"),
        (dataset.OmniglotDataset, "images_background/one"),
        (dataset.LSUNDataset, "bedroom_train"),
    ],
)
def test_an_image_in_a_sub_folder_of_a_class_is_named(reader, folder):
    pictures(f"root/{folder}", "1.jpg .ipynb_checkpoints/1.jpg")
    Path(f"root/{folder}/more").mkdir()
    assert len(reader("root")) == 1
    write(f"root/{folder}/more/2.jpg", picture())
    with pytest.raises(RuntimeError, match=r"more/2\.jpg.*sub-folder"):
        reader("root")


def test_a_class_may_have_no_folder_unless_it_looks_misspelt():
    pictures("root", "cat/1.jpg dog/1.jpg")
    data = dataset.ImageFolderDataset("root", class_indexing={"ant": 0, "cat": 1, "dog": 2}, shuffle=False)
    assert column(data, 1) == [1, 2]
    with pytest.raises(RuntimeError, match="no folder 'Dog'"):
        dataset.ImageFolderDataset("root", class_indexing={"cat": 0, "Dog": 1})


def test_listed_names_may_have_spaces():
    for name in ("images/hot dog/1.jpg", "a/a b/1.jpg", "a/a b/in/1.jpg", "val_256/a b.jpg", "a#b.jpg"):
        write(f"root/{name}", picture())
    write("root/meta/train.txt", "hot dog/1\n")
    write("root/ClassName.txt", "/a/a b\n/a/a b/in\n")
    write("root/places365_val.txt", "a b.jpg 7\n")
    assert column(dataset.Food101Dataset("root"), 1) == ["hot dog"]
    assert column(dataset.SUN397Dataset("root", shuffle=False), 1) == [0, 1]
    assert column(dataset.Places365Dataset("root", "val"), 1) == [7]
    assert column(dataset.FlickrDataset("root", write("a.txt", "a#b.jpg#0\tone\n \n")), 1) == [["one"]]


def test_celeba():
    pictures("root", "1.jpg 2.jpg")
    write("root/list_attr_celeba.txt", "2\nBald Young\n1.jpg 1.0 -1.0\n2.jpg -1 +1\n")
    assert column(dataset.CelebADataset("root", shuffle=False), 1) == [[1, 0], [0, 1]]
    write("root/list_eval_partition.txt", "1.jpg 0\n")
    with pytest.raises(RuntimeError, match=r"partition.*lacks '2\.jpg'"):
        dataset.CelebADataset("root", usage="train")
    for start in ("", "2\n", "Bald Young\n"):
        write("root/list_attr_celeba.txt", f"{start}1.jpg 1 -1\n2.jpg -1 1\n1.jpg 1 1\n")
        with pytest.raises(RuntimeError, match="start with the count"):
            dataset.CelebADataset("root")


def test_wider_face():
    layouts.annotated_images()
    listing, face = "wider/wider_face_split/wider_face_train_bbx_gt.txt", "1 2 3 4 0 0 0 0 0 0\n"
    write(listing, f"0--A/2.jpg\n1\n{face}")
    assert column(dataset.WIDERFaceDataset("wider", "train", shuffle=False), 1) == [[[1, 2, 3, 4]], []]
    write(listing, f"0--A/2.jpg\n2\n{face}")
    with pytest.raises(RuntimeError, match=r"ends within the faces of '0--A/2\.jpg'"):
        dataset.WIDERFaceDataset("wider", "train")


def test_kitti_numbers_the_classes_that_its_images_have():
    layouts.annotated_images()
    write("kitti/data_object_label_2/training/label_2/000001.txt", "Bus" + " 0" * 14)
    assert column(dataset.KITTIDataset("kitti"), 1) == [[[2], [0], [1]]]


def test_an_empty_caption_shifts_no_other():
    pictures("sbu/sbu_images", "m_1.jpg m_2.jpg")
    write("sbu/SBU_captioned_photo_dataset_urls.txt", "http://a/1.jpg\nhttp://a/2.jpg\n")
    write("sbu/SBU_captioned_photo_dataset_captions.txt", "\na boat\n\n")
    assert column(dataset.SBUDataset("sbu", shuffle=False), 1) == ["", "a boat"]
