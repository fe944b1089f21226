"""The `digital` actors and the packet receiver, against plain Python and known sequences."""

import binascii
import json
import re
import zlib

import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile
from support import PLANS, ROOT, noise, shared_data

FLAG = "01111110"
SYNC = f"{0x1ACFFC1D:032b}"


def text(bits):
    return "".join("01"[int(bit)] for bit in bits)


def random_bits(count, seed=0):
    return text(np.random.default_rng(seed).integers(0, 2, count))


def bits_of(data, order="big"):
    return text(np.unpackbits(np.frombuffer(data, np.uint8), bitorder=order))


def bytes_of(bits, order="big"):
    return np.packbits(np.array(list(bits), int), bitorder=order).tobytes()


def flipped(bits, places):
    return text(int(bit) ^ (at in places) for at, bit in enumerate(bits))


def fcs(data):
    """HDLC's checksum, which is the mirror image of the one in `binascii`."""
    mirrored = binascii.crc_hqx(bytes_of(bits_of(data), "little"), 0xFFFF)
    return bytes_of(f"{mirrored ^ 0xFFFF:016b}", "little")


def stuffed(data):
    return bits_of(data, "little").replace("11111", "111110")


def hdlc(data):
    return stuffed(data + fcs(data))


def bit_source(folder, bits):
    return f"{folder.source('bits', [int(bit) - 0.5 for bit in bits])} -> digital.slice()"


def packet_source(packets):
    return f"items({json.dumps([packet.hex() for packet in packets])}) -> digital.packet(hex: true)"


def printed(folder, chain, plans=PLANS):
    """What a chain gives, as a text of bits or a list, and its warning. All plans must agree."""
    results = []
    for plan in plans:
        report = folder.run(f"out = print()\n{chain} -> out", *plan)
        warnings = [found["message"].split(" ", 1)[1] for found in report["diagnostics"]]
        results.append((report["printed"]["out"], "".join(warnings)))
        assert results[-1] == results[0], plan
    tokens, warning = results[0]
    if tokens and isinstance(tokens[0], bool):
        return text(tokens), warning
    return [bytes.fromhex(it["hex"]) if isinstance(it, dict) else it for it in tokens], warning


def through(folder, bits, chain, plans=PLANS):
    return printed(folder, f"{bit_source(folder, bits)} -> {chain}", plans)


def pulses(symbols, period, start=0.3, rolloff=0.5):
    """Raised-cosine pulses, evaluated exactly at any times."""
    times = np.arange(int(len(symbols) * period)) / period - start
    near = np.round(times).astype(int)[:, None] + np.arange(-8, 9)
    away = times[:, None] - near + 1e-9
    shape = np.sinc(away) * np.cos(np.pi * rolloff * away) / (1 - (2 * rolloff * away) ** 2)
    return (shape * np.pad(symbols, 10)[near + 10]).sum(1)


def psk(count, order):
    points = np.random.default_rng(order).integers(0, order, count)
    return np.exp(2j * np.pi * (points + (order > 2) / 2) / order)


def residue(got, sent):
    """The RMS error of the last symbols, at the best of the nearest alignments."""
    shifts = range(-6, 7)
    return min(np.std(got[-1010:-10] - np.roll(sent, by)[: len(got)][-1010:-10]) for by in shifts)


@pytest.mark.parametrize(
    ("samples", "error", "level", "order"),
    [(2, 0.002, 1, 2), (3.7, -0.004, 1e-4, 4), (5, 0.004, 3e4, 2), (40, 0, 1, 4)],
)
def test_symbol_sync_finds_the_symbols_at_any_level(folder, samples, error, level, order):
    sent = psk(2000, order) if order > 2 else psk(2000, 2).real
    heard = level * pulses(sent, samples * (1 + error))
    got = folder.apply(f"digital.symbol_sync(samples: {samples})", heard, plans=PLANS)
    assert abs(len(got) - 2000) <= 3
    assert residue(got / level, sent) < 0.08


def test_the_loops_outlive_silence_noise_and_bad_samples(folder):
    sent = psk(2000, 2)
    junk = [np.zeros(3000), [np.nan, np.inf, 3e38, -3e38] * 5, noise(20_000, is_complex=True)]
    heard = np.concatenate([*junk, pulses(sent, 4.004) * np.exp(0.02j * np.arange(8007))])
    chain = "digital.symbol_sync(12_000) -> digital.costas()"
    got = folder.apply(chain, heard, rate=48_000)[-2000:]
    assert min(residue(got, sent), residue(-got, sent)) < 0.1


@pytest.mark.parametrize(("order", "offset"), [(1, 0.04), (2, -0.03), (4, 0.01), (8, 0.003)])
def test_costas_turns_symbols_back(folder, order, offset):
    sent = psk(3000, order)
    heard = 0.01 * sent * np.exp(1j + 2j * np.pi * offset * np.arange(3000))
    turn = (folder.apply(f"digital.costas({order})", heard, plans=PLANS) / sent / 0.01)[1000:]
    assert np.abs(turn - turn[0]).max() < 1e-4
    assert abs(turn[0] ** order - 1) < 1e-3


def test_slice_compares_the_real_part(folder):
    source = folder.source("x", np.array([0.25, 0.5 - 9j, 0.4 + 9j, 7, np.nan]))
    assert printed(folder, f"{source} -> digital.slice(0.5)") == ("01010", "")


@pytest.mark.parametrize(("first", "order"), [("msb", "big"), ("lsb", "little")])
def test_bits_are_packed_and_unpacked(folder, first, order):
    bits, pack = random_bits(1003), f'digital.pack("{first}")'
    assert through(folder, bits, pack) == (list(bytes_of(bits, order)), "")
    assert through(folder, bits, f'{pack} -> digital.unpack("{first}")')[0] == bits + "00000"


def test_bytes_become_packets_and_back(folder):
    data = bytes(range(100))
    chain = "digital.pack() -> digital.packet(32)"
    assert through(folder, bits_of(data), chain)[0] == [data[at:][:32] for at in range(0, 100, 32)]
    assert through(folder, bits_of(data), f"{chain} -> digital.bytes()")[0] == list(data)


@pytest.mark.parametrize(
    ("encode", "decode", "taps", "flip"),
    [
        ("diff_encode()", "diff_decode()", [1], 0),
        ("diff_encode(nrzi: true)", "diff_decode(nrzi: true)", [1], 1),
        ("scramble([12, 17])", "descramble([12, 17])", [12, 17], 0),
        ("scramble([64, 1, 3])", "descramble([64, 1, 3])", [1, 3, 64], 0),
    ],
)
def test_line_codes_divide_and_multiply_by_their_polynomial(folder, encode, decode, taps, flip):
    bits = random_bits(700)
    sent, _ = through(folder, bits, f"digital.{encode}")
    polynomial = np.isin(np.arange(65), [0, *taps]).astype(int)
    assert text((np.convolve([int(bit) for bit in sent], polynomial)[:700] + flip) % 2) == bits
    assert through(folder, sent, f"digital.{decode}")[0] == bits


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ('"ccsds"', "ff480ec09a0d70bc8e2c93ad"),
        ('"pn9"', "ffe11d9aed853324ea7ad239"),
        ('"dvb"', "03f6083430b8a393"),
        ("taps: [1, 3, 5, 8]", "ff480ec09a0d70bc8e2c93ad"),
        (
            "taps: [2, 5], seed: 0b10110",
            bytes_of(signal.max_len_seq(5, [1, 0, 1, 1, 0], 64)[0]).hex(),
        ),
    ],
)
def test_whitening_gives_the_published_sequences(folder, arguments, start):
    key, whiten = bytes.fromhex(start), f"digital.whiten({arguments})"
    assert through(folder, "0" * 8 * len(key), whiten)[0] == bits_of(key)
    source = packet_source([bytes(3), key, bytes(len(key))])
    assert printed(folder, f"{source} -> {whiten}")[0] == [key[:3], bytes(len(key)), key]


@pytest.mark.parametrize("errors", [0, 2])
def test_find_sync_marks_every_near_match(folder, errors):
    word, bits = "00010010111", "10010111" + random_bits(6000)
    distances = [sum(map(str.__ne__, word, bits[at:])) for at in range(len(bits) - 10)]
    wanted = "0" * 10 + text(distance <= errors for distance in distances)
    assert "1" in wanted
    assert through(folder, bits, f'digital.find_sync("{word}", {errors})')[0] == wanted


# What follows "123456789": each CRC's check value, in the order in which it is sent.
CHECKS = {
    "none": "",
    "crc-8": "f4",
    "crc-8/maxim": "a1",
    "crc-16/arc": "3dbb",
    "crc-16/ccitt-false": "29b1",
    "crc-16/cms": "aee7",
    "crc-16/kermit": "8921",
    "crc-16/modbus": "374b",
    "crc-16/x-25": "6e90",
    "crc-16/xmodem": "31c3",
    "crc-24/openpgp": "21cf02",
    "crc-32": "2639f4cb",
    "crc-32/bzip2": "fc891918",
    "crc-32/mpeg-2": "0376e6e7",
    "crc-32c": "839206e3",
}


@pytest.mark.parametrize("name", CHECKS)
def test_each_crc_has_its_check_value(folder, name):
    chain = f'items(["123456789"]) -> digital.packet() -> digital.crc_append("{name}")'
    assert printed(folder, chain, [()])[0] == [b"123456789" + bytes.fromhex(CHECKS[name])]


def test_crc_check_drops_and_counts(folder):
    good = [np.random.default_rng(size).bytes(size) for size in (0, 1, 300)]
    sent = [data + zlib.crc32(data).to_bytes(4, "big") for data in good]
    source = packet_source([b"ab", *sent, sent[2][1:]])
    assert printed(folder, f'{source} -> digital.crc_check("crc-32", swap: true)') == (
        good,
        "gave 3 frames and dropped 2: 2 with a wrong checksum",
    )


PACKETS = [b"\xff" * 40, b"~", b"\x1f\xf8~~", *map(np.random.default_rng(1).bytes, range(1, 60, 4))]


def test_hdlc_frames_are_stuffed_between_flags(folder):
    chain = f"{packet_source(PACKETS)} -> digital.hdlc_frame(preamble: 3, tail: 2)"
    assert printed(folder, chain)[0] == "".join(3 * FLAG + hdlc(it) + 2 * FLAG for it in PACKETS)


@pytest.mark.parametrize("gap", [FLAG, 2 * FLAG, FLAG + FLAG[1:], FLAG + 30 * "1" + FLAG])
def test_hdlc_frames_are_found_whatever_parts_them(folder, gap):
    bits = gap + "".join(hdlc(packet) + gap for packet in PACKETS)
    assert through(folder, bits, "digital.hdlc_deframe(max: 57)") == (PACKETS, "")


def test_each_bad_hdlc_frame_is_counted(folder):
    frames = [
        hdlc(b"first"),
        stuffed(b"wrong" + fcs(b"right")),
        hdlc(b"just too long"),
        hdlc(b"long enough."),
        hdlc(b"ab"),
        stuffed(b"aborted") + 7 * "1",
        hdlc(b"ragged") + "0",
        hdlc(b"abc"),
        stuffed(b"unfinished"),
    ]
    bits = "".join(2 * FLAG + frame for frame in frames)
    assert through(folder, bits, "digital.hdlc_deframe(min: 3, max: 12)") == (
        [b"first", b"long enough.", b"abc"],
        "gave 3 frames and dropped 6: 1 with a wrong checksum, 1 too long, 1 too short, "
        "2 aborted or not of whole bytes, 1 cut off by the end",
    )


def test_noise_and_an_endless_frame_cost_one_warning_and_no_memory(folder):
    random = "signal.noise(1, count: 20_000_000) -> digital.slice()"
    _, warning = printed(folder, f'{random} -> digital.hdlc_deframe("crc-32")', [("--memory=4MB",)])
    dropped, doubted = map(
        int, re.fullmatch(r"gave 0 .* dropped (\d+):.*; (\d+) .*", warning).groups()
    )
    assert 0 < 50 * dropped < doubted
    zeros = "range(3_000_000) -> map(u8(if n < 2 { 126 } else { 0 })) -> digital.unpack()"
    assert printed(folder, f"{zeros} -> digital.hdlc_deframe()", [("--memory=4MB",)]) == (
        [],
        "gave 0 frames and dropped 1: 1 too long",
    )


def sync_frame(data, field=None):
    body = (bytes([len(data)]) if field is None else field) + data
    return SYNC + bits_of(body + binascii.crc_hqx(body, 0).to_bytes(2, "big"))


@pytest.mark.parametrize(
    ("options", "packets", "field"),
    [
        ("", [b"", *PACKETS], lambda data: bytes([len(data)])),
        (", length: 4", [b"abcd", b"\x1a\xcf\xfc\x1d"], lambda data: b""),
        (", length_bytes: 2, length_extra: -1", [bytes(700)], lambda data: b"\x02\xbb"),
    ],
)
def test_sync_frames_go_there_and_back(folder, options, packets, field):
    arguments = f'"0x1acffc1d", "crc-16/xmodem"{options}'
    bits = "".join("101" + sync_frame(packet, field(packet)) for packet in packets)
    chain = f"{packet_source(packets)} -> digital.sync_frame({arguments}, preamble: 3)"
    assert printed(folder, chain)[0] == bits
    assert through(folder, bits, f"digital.sync_deframe({arguments})") == (packets, "")


def test_whitened_frames_are_found_in_either_polarity(folder):
    arguments = '"0x1acffc1d", "none", whitening: "ccsds"'
    chain = f"{packet_source([bytes(4)])} -> digital.sync_frame({arguments})"
    bits = SYNC + bits_of(bytes.fromhex("fb480ec09a"))
    assert printed(folder, chain)[0] == bits
    both = bits + flipped(bits, range(1, 72))
    for either, count in [("false", 1), ("true", 2)]:
        chain = f"digital.sync_deframe({arguments}, errors: 1, either_polarity: {either})"
        assert through(folder, both, chain) == ([bytes(4)] * count, "")


def test_a_bad_sync_frame_is_counted_and_hides_no_other(folder):
    parts = [
        flipped(sync_frame(b"two errors"), [0, 31]),
        flipped(sync_frame(b"three errors"), [0, 9, 31]),
        SYNC + bits_of(bytes([30])),
        sync_frame(b"within a false one"),
        sync_frame(bytes(101)),
        SYNC + bits_of(bytes([100])),
        sync_frame(b"last"),
    ]
    bits = "".join(random_bits(13, seed) + part for seed, part in enumerate(parts))
    chain = 'digital.sync_deframe("0x1acffc1d", "crc-16/xmodem", errors: 2, max: 100)'
    assert through(folder, bits, chain) == (
        [b"two errors", b"within a false one", b"last"],
        "gave 3 frames and dropped 3: 1 with a wrong checksum, 1 too long, 1 cut off by the end",
    )


def test_a_frame_may_be_longer_than_any_queue(folder):
    arguments = '"0x1acffc1d", "crc-32", length_bytes: 3'
    chain = f"""range(600_000) -> map(u8(n % 251)) -> digital.packet(300_000)
        -> digital.sync_frame({arguments}) -> digital.sync_deframe({arguments}, max: 300_000)
        -> digital.write("out.bin")"""
    for threads in (1, 2):
        folder.run(chain, "--threads", threads)
        assert (folder.path / "out.bin").read_bytes() == bytes(n % 251 for n in range(600_000))


def test_an_empty_stream_gives_an_empty_file(folder):
    chain = "digital.symbol_sync(samples: 4) -> digital.slice() -> digital.hdlc_deframe()"
    for count in (0, 1):
        folder.run(f'signal.noise(1, count: {count}) -> {chain} -> digital.write("{count}.kiss")')
        assert (folder.path / f"{count}.kiss").read_bytes() == b""


def test_packets_are_shown_and_written(folder):
    source = packet_source([b"Hi\n", b"\xc0\xdb"])
    shown = folder.run(f"out = print()\n{source} -> out")["printed"]["out"]
    assert shown[0] == {"length": 3, "hex": "48690a", "text": "Hi."}
    files = {
        "a.kiss": b"\xc0\0Hi\n\xc0\xc0\0\xdb\xdc\xdb\xdd\xc0",
        "a.hex": b"48690a\nc0db\n",
        "a.bin": b"Hi\n\xc0\xdb",
    }
    for name, contents in files.items():
        folder.run(f'{source} -> digital.write("{name}")')
        assert (folder.path / name).read_bytes() == contents


SAMPLES, BITS, TEXTS = "signal.noise(1, count: 9)", "repeat(true, count: 9)", 'items(["abc"])'


@pytest.mark.parametrize(
    ("source", "chain", "message"),
    [
        (SAMPLES, "symbol_sync()", "needs `baud` or `samples`"),
        (SAMPLES, "symbol_sync(9600)", "`baud` needs a sample rate"),
        (SAMPLES, "symbol_sync(samples: 1.5)", "2 to 10,000 samples in a symbol, but gets 1.5"),
        ("signal.noise(1, channels: 2)", "slice()", "takes one channel, but gets 2"),
        (SAMPLES, "costas()", "c32"),
        ("signal.noise(1, complex: true)", "costas(3)", "must be 1, 2, 4 or 8"),
        (SAMPLES, "hdlc_deframe()", "bool"),
        (SAMPLES, 'whiten("pn9")', "takes bits or packets"),
        (BITS, "whiten(taps: [3, 5], seed: 32)", "must be from 1 to 31"),
        (BITS, "scramble([0, 17])", "taps"),
        (BITS, 'find_sync("1acf")', "no sync word"),
        (BITS, f'find_sync("0x{17 * "0"}")', "no sync word"),
        (BITS, 'sync_deframe("0x2dd4", "none", errors: 8)', "most noise would match"),
        (BITS, 'hdlc_deframe("crc-17")', "crc-16/x-25"),
        (BITS, "hdlc_deframe(min: 9, max: 8)", "above `max`"),
        (BITS, "pack() -> digital.packet()", "needs a `size`"),
    ],
)
def test_check_refuses_bad_arguments(folder, source, chain, message):
    assert message in folder.refusal(f"{source} -> digital.{chain} -> print()", command="check")


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ("packet(hex: true) -> print()", "not pairs of hexadecimal digits"),
        ('packet() -> digital.write("a.wav")', "shows no format for packets"),
        ('packet() -> digital.sync_frame("10", "none", length: 4) -> print()', "has 3 bytes"),
        ('packet() -> digital.sync_frame("10", "none", length_extra: 253) -> print()', "say 256"),
    ],
)
def test_packets_that_do_not_fit_end_the_run(folder, chain, message):
    assert message in folder.refusal(f"{TEXTS} -> digital.{chain}")


def receive(folder, *options, **settings):
    """The packets that the example hears, and its diagnostics."""
    settings = [f"--set={key}={value}" for key, value in {"output": "a.hex", **settings}.items()]
    ran = folder.tidemill("run", ROOT / "examples" / "packets.flow", "--json", *options, *settings)
    report, lines = json.loads(ran.stdout), (folder.path / "a.hex").read_text().split()
    assert [packet["hex"] for packet in report["printed"]["heard"]] == lines
    return [bytes.fromhex(line) for line in lines], report["diagnostics"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"carrier": 0},
        {"mistuning": -300, "clock_error": -0.003},
        {"baud": 1200, "mistuning": 9},
    ],
)
def test_the_example_hears_its_own_transmitter(folder, settings):
    packets, warnings = receive(folder, **settings)
    assert (len(packets), packets[0], packets[-1]) == (4, b"CQ CQ de Tidemill", b"73")
    # While the loops pull in from further off, they give noise.
    assert not warnings or (settings and "dropped" not in warnings[0]["message"])


def picsat_frames(audio):
    """The frames with a right checksum, by another method: no loops, but smoothing both ways."""
    n = np.arange(len(audio))

    def phase(tone, span):
        return np.unwrap(np.angle(signal.fftconvolve(tone, np.hanning(span), "same")))

    tuned = audio * np.exp(-2j * np.pi * 12_192 / 48_000 * n)
    z = signal.convolve(tuned, signal.firwin(41, 6000, fs=48_000), "same")
    levels = (z * np.exp(-0.5j * phase(z * z, 501))).real
    clock = n / 5 + phase(abs(z) ** 2 * np.exp(-2j * np.pi * n / 5), 2001) / (2 * np.pi)
    bits = np.interp(np.arange(1, clock[-1]), clock, levels) > 0
    bits = bits[1:] == bits[:-1]
    parts = re.split("0111111(?=0)", text(bits[17:] ^ bits[5:-12] ^ bits[:-17]))
    frames = [bytes_of(part[1:].replace("111110", "11111"), "little") for part in parts if part]
    return [frame[:-2] for frame in frames if len(frame) > 2 and fcs(frame[:-2]) == frame[-2:]]


def test_the_example_decodes_a_satellite(folder):
    recording = shared_data("signals/radio/picsat_9k6.wav")
    wanted = picsat_frames(wavfile.read(recording)[1])
    assert len(wanted) == 57
    assert {bytes(letter >> 1 for letter in frame[7:13]) for frame in wanted} == {b"PICSAT"}
    results = [receive(folder, *plan, input=recording) for plan in PLANS]
    assert all(result == results[0] for result in results)
    packets, [warning] = results[0]
    assert packets == wanted
    assert "gave 57 frames" in warning["message"]
