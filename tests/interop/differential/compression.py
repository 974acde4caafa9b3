"""The four codecs, in each framing that real clients send."""

import gzip
import io
import struct

import batches
import lz4.frame
import snappy
import zstandard

XERIAL_HEADER = b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1)
XERIAL_CHUNK_SIZE = 32768


def compress_xerial(data):
    starts = range(0, len(data), XERIAL_CHUNK_SIZE)
    chunks = (snappy.compress(data[start : start + XERIAL_CHUNK_SIZE]) for start in starts)
    return XERIAL_HEADER + b"".join(struct.pack(">i", len(chunk)) + chunk for chunk in chunks)


def decompress_snappy(data):
    if not data.startswith(XERIAL_HEADER):
        return snappy.decompress(data)
    out, chunks = b"", io.BytesIO(data[len(XERIAL_HEADER) :])
    while size := chunks.read(4):
        out += snappy.decompress(chunks.read(int.from_bytes(size, "big")))
    return out


def decompress_lz4(data):
    if lz4.frame.get_frame_info(data)["block_linked"]:
        raise ValueError("Java clients cannot read linked LZ4 blocks")
    return lz4.frame.decompress(data)


FRAMINGS = {
    "none": bytes,
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "snappy": snappy.compress,
    "snappy-xerial": compress_xerial,
    "lz4": lambda data: lz4.frame.compress(data, block_linked=False, store_size=False),
    "lz4-checksums": lambda data: lz4.frame.compress(
        data, block_linked=False, content_checksum=True, block_checksum=True
    ),
    "zstd": zstandard.compress,
    "zstd-streamed": lambda data: zstandard.ZstdCompressor(write_content_size=False).compress(data),
}

DECOMPRESS = {
    "none": bytes,
    "gzip": gzip.decompress,
    "snappy": decompress_snappy,
    "lz4": decompress_lz4,
    "zstd": lambda data: zstandard.ZstdDecompressor().stream_reader(data).read(),
}


def compressed(framing, records, **lies):
    body = FRAMINGS[framing](batches.encode_records(records))
    codec = batches.CODECS.index(framing.split("-")[0])
    return batches.build(records, body, attributes=codec, **lies)
