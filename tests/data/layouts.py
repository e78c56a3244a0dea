"""Tiny copies of published datasets, and what a package's readers make of them.

`MINDSPORE_PYTHON layouts.py FILE`, run in an empty folder, records what real MindSpore reads.
"""

import gzip
import io
import json
import os
import struct
import sys
import wave
import zlib
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from PIL import Image


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(shade=0, size=(3, 2)):
    Image.new("RGB", size, (shade, shade, 9)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def pictures(root, names):
    for shade, name in enumerate(names.split()):
        write(f"{root}/{name}", picture(shade))


def noise(*shape):
    return (np.arange(np.prod(shape)) * 7 % 251).astype(np.uint8).reshape(shape)


def idx(array):
    head = bytes([0, 0, 8 if array.itemsize == 1 else 12, array.ndim])
    return head + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


def matlab(path, **variables):
    scipy.io.savemat(write(path, b""), variables)


def sounds(root, names, rate=8000):
    for at, name in enumerate(names.split()):
        with wave.open(write(f"{root}/{name}.wav", b""), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(np.array([at, 16384, -32767], "<i2").tobytes())


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def masked_crc(data):
    crc = 2**32 - 1
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 2**32 - 1
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def framed(record):
    length = struct.pack("<Q", len(record))
    return length + masked_crc(length) + record + masked_crc(record)


def features(**named):
    return field(1, b"".join(field(1, field(1, k.encode()) + field(2, v)) for k, v in named.items()))


def strings(*items):
    return field(1, b"".join(field(1, item) for item in items))


def floats(*items):
    return field(2, field(1, struct.pack(f"<{len(items)}f", *items)))


def integers(*items):
    return field(3, field(1, b"".join(map(varint, items))))


def example(number):
    ids = integers(number, -2, 300, 2**40)
    return framed(features(ids=ids, text=strings(b"word"), mass=floats(number / 2)))


def packed_images():
    for prefix in ("mnist/train", "mnist/t10k", "emnist/emnist-digits-train", "emnist/emnist-digits-test"):
        write(f"{prefix}-images-idx3-ubyte", idx(noise(1, 28, 28) + len(prefix)))
        write(f"{prefix}-labels-idx1-ubyte", idx(noise(1) + len(prefix) % 10))
    write("qmnist/qmnist-train-images-idx3-ubyte", idx(noise(2, 28, 28)))
    write("qmnist/qmnist-train-labels-idx2-int", idx(noise(2, 8).astype(">i4")))
    write("stl/train_X.bin", noise(2, 3, 96, 96).tobytes())
    write("stl/train_y.bin", b"\1\4")
    matlab("svhn/train_32x32.mat", X=noise(32, 32, 3, 2), y=np.array([[10], [3]], np.uint8))
    write("semeion/semeion.data", "1.0000 0.0000 " * 128 + "0 0 1 0 0 0 0 0 0 0 \n")
    write("usps/usps", "7 " + " ".join(f"{at + 1}:{at / 128 - 1}" for at in range(256)) + " \n")
    write("tour/liberty/info.txt", "0 0\n0 0\n1 0\n")
    write("tour/liberty/m50_100000_100000_0.txt", "0 0 0 1 0 0 0\n1 0 0 2 1 0 0\n")
    Image.fromarray(noise(1024, 1024)).save("tour/liberty/patches0000.bmp")


def labelled_images():
    pictures("folder", "001.b/001_0001.jpg 001.b/001_0002.jpg 002.a/002_0001.jpg")
    pictures("omniglot/images_background", "greek/one/1.png greek/two/1.png latin/one/1.png")
    pictures(
        "rendered", "train/negative/1.png train/positive/1.png valid/negative/1.png valid/positive/1.png"
    )
    pictures(
        "lsun", "bedroom_train/1.jpg classroom_train/1.jpg bedroom_val/1.jpg classroom_val/1.jpg test/1.jpg"
    )
    pictures("sun", "a/abbey/sun_a.jpg b/bar/inside/sun_b.jpg")
    write("sun/ClassName.txt", "/a/abbey\n/b/bar/inside\n")
    pictures("places/val_256", "1.jpg 2.jpg")
    write("places/categories_places365.txt", "/a/abbey 0\n/b/bar 1\n")
    write("places/places365_val.txt", "1.jpg 1\n2.jpg 0\n")
    pictures("food/images", "pie/1.jpg soup/2.jpg")
    write("food/meta/train.txt", "pie/1\nsoup/2\n")
    entries = [("001.b/001_0001", ["dog"]), ("002.a/002_0001", ["cat", "dog"])]
    listed = [
        {"source": f"folder/{path}.jpg", "usage": "TRAIN", "annotation": [{"name": name} for name in names]}
        for path, names in entries
    ]
    write("list.manifest", "".join(json.dumps(entry) + "\n" for entry in listed))
    pictures("celeba", "1.jpg 2.jpg")
    write("celeba/list_attr_celeba.txt", "2\nBald Young\n1.jpg -1  1\n2.jpg  1 -1\n")
    write("celeba/list_eval_partition.txt", "1.jpg 0\n2.jpg 1\n")
    pictures("lfw/lfw_funneled", "Al/Al_0001.jpg Al/Al_0002.jpg Bo/Bo_0001.jpg")
    write("lfw/lfw-names.txt", "Al\t2\nBo\t1\n")
    write("lfw/peopleDevTrain.txt", "2\nBo\t1\nAl\t2\n")
    write("lfw/pairsDevTrain.txt", "1\nAl\t1\t2\nAl\t2\tBo\t1\n")


def annotated_images():
    pictures("coco", "1.jpg 2.jpg 3.jpg")
    shape = {"bbox": [1, 2, 3.5, 4], "category_id": 7, "iscrowd": 0, "area": 5, "id": 1, "num_keypoints": 1}
    shape |= {"segmentation": [[1, 2, 3, 4], [5, 6]], "keypoints": [1, 2, 2], "caption": "a cat"}
    crowd = shape | {
        "id": 2,
        "iscrowd": 1,
        "segmentation": {"counts": [4, 2], "size": [2, 3]},
        "caption": "cats",
    }
    annotations = [each | {"image_id": at} for each, at in ((shape, 2), (crowd, 2), (shape | {"id": 3}, 1))]
    content = {
        "images": [{"id": at, "file_name": f"{at}.jpg"} for at in (1, 2, 3)],
        "categories": [{"id": 7, "name": "cat", "isthing": 1}],
    }
    write("coco.json", json.dumps(content | {"annotations": annotations}))
    write(
        "panoptic.json",
        json.dumps(content | {"annotations": [{"image_id": 2, "segments_info": [shape, crowd]}]}),
    )
    pictures("voc", "JPEGImages/1.jpg JPEGImages/2.jpg SegmentationClass/1.png")
    write("voc/ImageSets/Segmentation/train.txt", "1\n")
    write("voc/ImageSets/Main/train.txt", "1\n2\n")
    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>7</xmax><ymax>9</ymax></bndbox><difficult>1</difficult>"
    for at, names in ((1, ["dog", "cat"]), (2, ["cat"])):
        objects = "".join(f"<object><name>{name}</name>{box}</object>" for name in names)
        write(f"voc/Annotations/{at}.xml", f"<annotation>{objects}</annotation>")
    pictures("kitti/data_object_image_2", "training/image_2/000000.png testing/image_2/000000.png")
    write(
        "kitti/data_object_label_2/training/label_2/000000.txt",
        "".join(f"{kind} 0.5 1 2 3 4 5 6 7 8 9 10 11 12 13\n" for kind in ("Van", "Car", "DontCare")),
    )
    pictures("wider", "WIDER_train/images/0--A/1.jpg WIDER_train/images/0--A/2.jpg")
    faces = (
        "0--A/1.jpg\n2\n1 2 3 4 5 6 7 8 9 10 \n2 2 3 4 0 1 0 1 0 1 \n0--A/2.jpg\n0\n0 0 0 0 0 0 0 0 0 0 \n"
    )
    write("wider/wider_face_split/wider_face_train_bbx_gt.txt", faces)


def paired_images():
    pictures(
        "caltech/101_ObjectCategories",
        "BACKGROUND_Google/image_0001.jpg Faces/image_0001.jpg ant/image_0001.jpg",
    )
    for name in ("Faces_2", "ant"):
        matlab(f"caltech/Annotations/{name}/annotation_0001.mat", obj_contour=np.eye(2) * len(name))
    pictures(
        "flowers", "jpg/image_00001.jpg jpg/image_00002.jpg segmim/segmim_00001.jpg segmim/segmim_00002.jpg"
    )
    matlab("flowers/imagelabels.mat", labels=np.array([[5, 9]], np.uint8))
    matlab("flowers/setid.mat", trnid=[[2, 1]], valid=[[1, 1]], tstid=[[2, 2]])
    pictures("city", "leftImg8bit/train/ulm/ulm_0_leftImg8bit.png gtFine/train/ulm/ulm_0_gtFine_labelIds.png")
    write("city/gtFine/train/ulm/ulm_0_gtFine_polygons.json", '{"objects": [], "imgWidth": 3}')
    pictures(
        "div", "DIV2K_train_HR/0001.png DIV2K_train_LR_bicubic/X2/0001x2.png DIV2K_train_LR_wild/0001x4w.png"
    )
    pictures("sb", "img/1.jpg")
    write("sb/train.txt", "1\n")
    masks = np.empty((20, 1), object)
    for at in range(20):
        masks[at, 0] = scipy.sparse.csc_matrix(noise(2, 3) > at)
    matlab("sb/cls/1.mat", GTcls={"Boundaries": masks, "Segmentation": noise(2, 3)})
    write("flickr.txt", "".join(f"{name}.jpg#{at}\tphoto {at} .\n" for name in (2, 1) for at in range(5)))
    pictures("sbu/sbu_images", "m_3326_35_3c.jpg")
    write(
        "sbu/SBU_captioned_photo_dataset_urls.txt",
        "http://static.flickr.com/3326/35_3c.jpg\nhttp://static.flickr.com/1/2_3.jpg\n",
    )
    write("sbu/SBU_captioned_photo_dataset_captions.txt", "a boat\nlost\n")


def texts():
    write("lines.txt", "one\n\ntwo \nthree\nfür\nfive\n")
    write("table.csv", 'n,x,s\n1,2.5,"a, ""b"""\n-3,4,"c\nd"\n')
    for name, width in (("two", 2), ("three", 3), ("four", 4)):
        for part in ("train", "test"):
            write(f"{name}/{part}.csv", ",".join(f'"{part} {at}"' for at in range(width)) + "\n")
    for name in ("ptb.train.txt", "wiki.train.tokens", "enwik9"):
        write(f"plain/{name}", " one two \n\n three\n")
    for name in ("train.txt", "en-ud-tag.v2.dev.txt"):
        write(
            f"plain/{name}",
            "We PRP B\nrun VB I\n\nGo VB B\n\n".replace(" ", " " if name == "train.txt" else "\t"),
        )
    write("plain/train.tsv", "sentence\tlabel\nfine film \t1\n")
    write("plain/test.tsv", "index\tsentence\n0\tfine film\n")
    asked = [{"question": "Who?", "answers": [{"text": "Al", "answer_start": 0}] * count} for count in (2, 0)]
    write(
        "plain/dev-v2.0.json", json.dumps({"data": [{"paragraphs": [{"context": "Al ran.", "qas": asked}]}]})
    )
    for name in ("train/neg/0_1", "train/pos/0_9", "test/neg/1_2", "test/pos/1_8"):
        write(f"imdb/{name}.txt", f"about {name}")
    target = {"span1_index": 1, "span2_index": 2, "span1_text": "他", "span2_text": "b"}
    words = dict.fromkeys(
        ("sentence", "sentence1", "sentence2", "label", "label_des", "label_desc", "keywords"), "w"
    )
    write(
        "clue.json",
        json.dumps(
            words | {"id": 3, "idx": 4, "target": target, "text": "t", "abst": "a", "keyword": ["k", "l"]}
        )
        + "\n",
    )
    for language in ("de", "en"):
        write(f"multi/training/train.{language}", f"{language} one\n{language} two\n")
        for folder, year in (
            ("2016/texts/de/en/de-en", "16.TED.tst2013"),
            ("2017/texts/DeEnItNlRo/DeEnItNlRo/DeEnItNlRo-DeEnItNlRo", "17.TED.dev2010"),
        ):
            write(
                f"{folder}/train.tags.de-en.{language}", f"<url>u</url>\n<title>t</title>\n{language} talk\n"
            )
            segments = f'<mteval><srcset><doc>\n<seg id="1"> {language} part </seg>\n</doc></srcset></mteval>'
            write(f"{folder}/IWSLT{year}.de-en.{language}.xml", segments)
    records = b"".join(map(example, range(3)))
    for name, pack in (("plain", bytes), ("gzip", gzip.compress), ("zlib", zlib.compress)):
        write(f"{name}.tfrecord", pack(records))
    columns = {"mass": {"type": "float32", "rank": 0}, "ids": {"type": "int32", "rank": 2, "shape": [2, 2]}}
    columns["text"] = {"type": "string", "rank": 0}
    write("schema.json", json.dumps({"datasetType": "TF", "numRows": 2, "columns": columns}))


def recordings():
    sounds("yesno", "1_0_0_1_1_0_1_0")
    sounds("commands", "cat/ab_nohash_0 cat/cd_nohash_1 dog/ab_nohash_2")
    write("commands/testing_list.txt", "cat/cd_nohash_1.wav\n")
    write("commands/validation_list.txt", "dog/ab_nohash_2.wav\n")
    sounds("lj/wavs", "LJ1")
    write("lj/metadata.csv", "LJ1|1 cat|one cat\n")
    sounds("cmu/cmu_us_aew_arctic/wav", "arctic_a0001", 16000)
    write("cmu/cmu_us_aew_arctic/etc/txt.done.data", '( arctic_a0001 "Hello there." )\n')
    sounds("gtzan", "blues/blues.00000", 22050)
    sounds("libri/dev-clean/11/22", "11_22_000001_000000", 24000)
    write("libri/dev-clean/11/22/11_22.trans.tsv", "11_22_000001_000000\t1 cat\tone cat\n")
    header = "NIST_1A\n   1024\nsample_count -i 100\nsample_n_bytes -i 2\nchannel_count -i 1\n"
    header += "sample_byte_format -s2 10\nsample_rate -i 100\nsample_coding -s3 pcm\nend_head\n"
    write(
        "ted/dev/sph/Al.sph",
        header.ljust(1024).encode() + np.arange(100, dtype=">i2").tobytes(),
    )
    write("ted/dev/stm/Al.stm", "Al 1 Bo 0.25 0.5 <o,f0,male> good day\n")


def build():
    for family in (packed_images, labelled_images, annotated_images, paired_images, texts, recordings):
        family()


#: A reader's name without "Dataset", its arguments, and those by keyword.
CASES = [
    ("Mnist", ["mnist"], {}),
    ("KMnist", ["mnist", "test"], {}),
    ("EMnist", ["emnist", "digits"], {}),
    ("QMnist", ["qmnist", "train"], {}),
    ("QMnist", ["qmnist", "train", False], {}),
    ("STL10", ["stl", "train"], {}),
    ("SVHN", ["svhn", "train"], {}),
    ("Semeion", ["semeion"], {}),
    ("USPS", ["usps", "train"], {}),
    ("PhotoTour", ["tour", "liberty"], {"num_samples": 3}),
    ("PhotoTour", ["tour", "liberty", "test"], {"num_samples": 2}),
    ("ImageFolder", ["folder"], {"decode": True}),
    ("Caltech256", ["folder"], {"decode": True}),
    ("Omniglot", ["omniglot"], {"decode": True}),
    ("RenderedSST2", ["rendered"], {"decode": True}),
    ("LSUN", ["lsun", "valid"], {"decode": True}),
    ("SUN397", ["sun"], {"decode": True}),
    ("Places365", ["places", "val"], {"decode": True}),
    ("Food101", ["food", "train"], {"decode": True}),
    ("Manifest", ["list.manifest"], {"decode": True}),
    ("CelebA", ["celeba"], {"usage": "valid", "decode": True}),
    ("LFW", ["lfw", "people", "train"], {"decode": True}),
    ("LFW", ["lfw", "pairs", "train"], {"decode": True}),
    *[
        ("Coco", ["coco", "coco.json", task], {"decode": True})
        for task in ("Detection", "Stuff", "Keypoint", "Captioning")
    ],
    ("Coco", ["coco", "panoptic.json", "Panoptic"], {"decode": True, "extra_metadata": True}),
    ("VOC", ["voc"], {"decode": True}),
    ("VOC", ["voc", "Detection"], {"decode": True}),
    ("VOC", ["voc", "Detection", "train", {"dog": 4}], {"decode": True}),
    ("KITTI", ["kitti"], {"decode": True}),
    ("KITTI", ["kitti", "test"], {"decode": True}),
    ("WIDERFace", ["wider", "train"], {"decode": True}),
    ("Caltech101", ["caltech", "all"], {"decode": True}),
    ("Flowers102", ["flowers", "Segmentation"], {"decode": True}),
    ("Cityscapes", ["city"], {"task": "semantic", "decode": True}),
    ("Cityscapes", ["city"], {"task": "polygon", "decode": True}),
    ("DIV2K", ["div"], {"decode": True}),
    ("DIV2K", ["div", "train", "wild", 4], {"decode": True}),
    *[("SB", ["sb", task, "train"], {"decode": True}) for task in ("Boundaries", "Segmentation")],
    ("Flickr", ["coco", "flickr.txt"], {"decode": True}),
    ("SBU", ["sbu"], {"decode": True}),
    ("TextFile", ["lines.txt"], {}),
    ("TextFile", ["lines.txt"], {"num_shards": 2, "shard_id": 0}),
    ("CSV", ["table.csv", ",", [0, 0.0, ""]], {}),
    ("CSV", ["table.csv"], {"column_names": ["a", "b", "c"]}),
    *[(name, ["three"], {}) for name in ("AGNews", "AmazonReview", "DBpedia", "SogouNews")],
    ("YahooAnswers", ["four", "train"], {}),
    ("YelpReview", ["two"], {}),
    *[(name, ["plain", "train"], {}) for name in ("PennTreebank", "WikiText", "CoNLL2000", "SST2")],
    ("SST2", ["plain", "test"], {}),
    ("EnWik9", ["plain"], {}),
    ("UDPOS", ["plain", "valid"], {}),
    ("SQuAD", ["plain", "dev"], {}),
    ("IMDB", ["imdb"], {}),
    *[
        ("CLUE", ["clue.json", task, usage], {})
        for task in ("AFQMC", "TNEWS", "IFLYTEK", "WSC", "CSL")
        for usage in ("train", "test")
    ],
    ("Multi30k", ["multi", "train"], {}),
    *[(f"IWSLT{year}", [year, usage], {}) for year in ("2016", "2017") for usage in ("train", "valid")],
    ("TFRecord", ["plain.tfrecord"], {}),
    ("TFRecord", ["gzip.tfrecord", "schema.json"], {"compression_type": "GZIP"}),
    ("TFRecord", ["zlib.tfrecord"], {"compression_type": "ZLIB", "columns_list": ["mass", "ids"]}),
    ("YesNo", ["yesno"], {}),
    *[("SpeechCommands", ["commands", usage], {}) for usage in ("train", "test")],
    ("LJSpeech", ["lj"], {}),
    ("CMUArctic", ["cmu"], {}),
    ("GTZAN", ["gtzan"], {}),
    ("LibriTTS", ["libri", "dev-clean"], {}),
]


def label(case):
    name, arguments, options = case
    return " ".join(map(str, [name, *arguments, *options.values()]))


def described(array):
    """Short values in full, and others by their checksum."""
    values = array.astype(float).round(6) if array.dtype.kind == "f" else array
    shown = values.ravel().tolist() if array.size <= 12 else zlib.crc32(repr(values.tolist()).encode())
    return f"{'str' if array.dtype.kind == 'U' else array.dtype}{list(array.shape)} {shown}"


def summary(dataset, case):
    """For each row, a line for each column."""
    name, arguments, options = case
    data = getattr(dataset, f"{name}Dataset")(*arguments, shuffle=False, num_parallel_workers=1, **options)
    columns = [column for column in data.get_col_names() if not column.startswith("_meta")]
    rows = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return ["; ".join(f"{column} {described(row[column])}" for column in columns) for row in rows]


def record(path):
    from mindspore import dataset

    build()
    for case in CASES:
        # After an error MindSpore's process is unreliable.
        if not (process := os.fork()):
            try:
                rows = summary(dataset, case)
            except Exception as error:
                rows = " ".join(str(error).replace("--", "").split())
            write(f"results/{label(case)}", json.dumps(rows))
            os._exit(0)
        os.waitpid(process, 0)
    found = {result.name: json.loads(result.read_text()) for result in sorted(Path("results").iterdir())}
    write(path, json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    record(sys.argv[1])
