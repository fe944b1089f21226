"""`signal.read` and `signal.write` against SciPy, libsndfile and the SigMF library."""

import io
import json
import os
import signal
import struct
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
import sigmf
import soundfile
from scipy.io import wavfile
from support import PLANS, TIDEMILL, noise, shared_data

SUBTYPES = {
    "u8": "PCM_U8",
    "s16": "PCM_16",
    "s24": "PCM_24",
    "s32": "PCM_32",
    "f32": "FLOAT",
    "f64": "DOUBLE",
    "ulaw": "ULAW",
    "alaw": "ALAW",
}
RAMP = np.arange(-500, 501, dtype=np.int16) * 65
# Samples without end, which come as fast as they are read.
ZEROS = 'signal.read("/dev/zero", format: "s16", rate: 8000)'


def scaled(samples):
    """Stored numbers as f32 with a full scale of 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    top = 2.0 ** (8 * samples.dtype.itemsize - 1)
    signed = samples if samples.dtype.kind == "i" else samples - top
    return signed.astype(np.float32) / np.float32(top)


def reference(path):
    try:
        return soundfile.read(path, dtype="float32")
    except soundfile.LibsndfileError:
        rate, samples = wavfile.read(path)
        return scaled(samples), rate


def read(folder, arguments, *options):
    """The samples, rate and diagnostics that `signal.read` gives. IQ comes as two channels."""
    graph = f'signal.read({arguments}) -> signal.write("out.wav", encoding: "f32")'
    report = folder.run(graph, *options)
    rate, samples = folder.load_wav("out.wav")
    return samples, rate, report["diagnostics"]


def messages(report):
    return {d["code"]: d["message"] for d in report["diagnostics"]}


def piped(folder, graph, data, *options, status=0):
    (folder.path / "g.flow").write_text(graph)
    return folder.tidemill("run", "g.flow", *options, input=data, status=status)


@contextmanager
def started(folder, graph, *options):
    (folder.path / "g.flow").write_text(graph)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [TIDEMILL, "run", "g.flow", *options]
    with subprocess.Popen(command, cwd=folder.path, bufsize=0, **pipes) as run:
        watchdog = threading.Timer(60, run.kill)
        watchdog.start()
        try:
            yield run
        finally:
            watchdog.cancel()
            run.kill()


def wait_for_size(path, size):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.stat().st_size >= size):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def chunk(name, body, size=None, pad=True):
    size = len(body) if size is None else size
    return name + struct.pack("<I", size) + body + b"\0" * (pad and len(body) % 2)


def riff(*chunks, size=None):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), size, pad=False)


def fmt(tag=1, channels=1, frame=2, bits=16):
    return chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, 8000, 8000 * frame, frame, bits))


DATA = chunk(b"data", RAMP.tobytes())


def test_every_third_party_file_reads_as_its_reference_does(folder):
    paths = sorted(shared_data("signals").glob("*/*.wav"))
    assert len(paths) == 21
    for path in paths:
        samples, rate, diagnostics = read(folder, f'"{path}"')
        expected, expected_rate = reference(path)
        assert (rate, diagnostics) == (expected_rate, []), path
        np.testing.assert_array_equal(samples, expected, err_msg=str(path))


@pytest.mark.parametrize("extension", ["", ".sigmf-meta", ".sigmf-data"])
def test_the_sigmf_logo_reads_by_any_of_its_names(folder, extension):
    stem = shared_data("signals/sigmf") / "sigmf_logo"
    samples, rate, diagnostics = read(folder, f'"{stem}{extension}"')
    assert (rate, diagnostics) == (48000, [])
    expected = np.fromfile(f"{stem}.sigmf-data", "<i2").reshape(-1, 2)
    np.testing.assert_array_equal(samples, scaled(expected))


@pytest.mark.parametrize("subtype", SUBTYPES.values())
@pytest.mark.parametrize(
    ("form", "endian", "channels"),
    [("WAV", "LITTLE", 1), ("WAV", "BIG", 2), ("WAVEX", "FILE", 5), ("RF64", "FILE", 2)],
)
def test_a_copy_has_the_same_samples_and_encoding(folder, subtype, form, endian, channels):
    source, copy = folder.path / "in.wav", folder.path / "copy.wav"
    soundfile.write(source, noise(5003, channels), 22050, subtype, endian, form)
    graph = 'x = signal.read("in.wav")\nx -> signal.write("copy.wav")\nx -> signal.write("x.f32")'
    assert folder.run(graph)["diagnostics"] == []
    expected, _ = reference(source)
    np.testing.assert_array_equal(folder.load("x.f32", channels), expected)
    np.testing.assert_array_equal(reference(copy)[0], expected)
    assert (soundfile.info(copy).subtype, soundfile.info(copy).samplerate) == (subtype, 22050)
    assert struct.unpack("<I", copy.read_bytes()[4:8]) == (copy.stat().st_size - 8,)


@pytest.mark.parametrize("law", ["ulaw", "alaw"])
def test_companding_is_libsndfiles_for_every_sample(folder, law):
    every = np.arange(-32767, 32768, dtype=np.int16)
    every.tofile(folder.path / "in.s16")
    folder.run(f'signal.read("in.s16") -> signal.write("out.{law}")')
    expected = io.BytesIO()
    soundfile.write(expected, every, 8000, SUBTYPES[law], format="RAW")
    assert (folder.path / f"out.{law}").read_bytes() == expected.getvalue()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("cu8", "u1"), ("CS8", "i1"), ("cs16", "<i2"), ("cfile", "<f4"), ("u16be", ">u2")],
)
def test_raw_samples_go_both_ways(folder, name, dtype):
    stored = (np.random.default_rng(0).integers(0, 1 << 16, 4 * 257)).astype(dtype)
    stored.tofile(folder.path / "in.bin")
    arguments = f'"in.bin", format: "{name}", rate: 2.4e6, channels: 2'
    samples, rate, _ = read(folder, arguments)
    assert (rate, samples.shape[1]) == (2_400_000, 2 if name == "u16be" else 4)
    np.testing.assert_array_equal(samples.ravel(), scaled(stored))
    folder.run(f'signal.read({arguments}) -> signal.write("out.{name}")')
    assert (folder.path / f"out.{name}").read_bytes() == stored.tobytes()


@pytest.mark.parametrize("frames", [0, 1, 63, 64, 65, 1009])
def test_every_plan_copies_a_file_and_a_pipe_alike(folder, frames):
    soundfile.write(folder.path / "in.wav", noise(frames, 3), 8000, "PCM_24")
    data, (expected, _) = (folder.path / "in.wav").read_bytes(), reference(folder.path / "in.wav")
    for plan in PLANS:
        for path in ["in.wav", "-"]:
            ran = piped(folder, f'signal.read("{path}") -> signal.write("out.wav")', data, *plan)
            assert b"warning" not in ran.stderr
            np.testing.assert_array_equal(reference(folder.path / "out.wav")[0], expected)


@pytest.mark.parametrize(
    "data",
    [
        riff(chunk(b"bext", b"odd"), fmt(), DATA, chunk(b"LIST", b"INFO.")),
        riff(fmt(), chunk(b"LIST", b"odd", pad=False), DATA),
        riff(DATA, fmt()),
        riff(fmt(), chunk(b"data", RAMP.tobytes(), 0xFFFFFFFF), size=0xFFFFFFFF),
        riff(fmt(), chunk(b"data", RAMP.tobytes(), 0x7FFFF000), size=0x7FFFF024),
        riff(fmt(), chunk(b"data", RAMP.tobytes(), 0x80000000), size=0x80000024),
        riff(fmt(), chunk(b"data", RAMP.tobytes(), 0), size=36),
    ],
    ids=["odd chunks", "no padding", "data first", "ffmpeg", "sox", "arecord", "never closed"],
)
def test_loose_wav_files_read_without_complaint(folder, data):
    (folder.path / "in.wav").write_bytes(data)
    for path in ["in.wav", "-"]:
        ran = piped(folder, f'signal.read("{path}") -> signal.write("out.s16")', data)
        assert b"warning" not in ran.stderr
        assert (folder.path / "out.s16").read_bytes() == RAMP.tobytes()


def test_the_padding_of_a_piped_wav_is_no_trailing_byte(folder):
    data = riff(fmt(frame=3, bits=24), chunk(b"data", bytes(9), 0x7FFFEFFF), size=0x7FFFF024)
    assert b"warning" not in piped(folder, 'signal.read("-") -> discard()', data).stderr


def test_stereo_reads_as_iq_and_its_depth_stays_with_iq(folder):
    wavfile.write(folder.path / "in.wav", 8000, np.stack([RAMP, -RAMP], axis=1))
    folder.run(
        'x = signal.read("in.wav", iq: true)\nx -> signal.write("x.cf32")\n'
        'x -> signal.write("iq.wav")\nx -> signal.fm_demod() -> signal.write("audio.wav")'
    )
    np.testing.assert_array_equal(folder.load("x.cf32"), scaled(RAMP) * (1 - 1j))
    np.testing.assert_array_equal(folder.load_wav("iq.wav")[1], folder.load_wav("in.wav")[1])
    assert folder.load_wav("audio.wav")[1].dtype == np.float32


def test_write_overrides_rate_channels_and_encoding(folder):
    stereo = noise(100, 2)
    folder.run(
        f'{folder.source("in", stereo, 8000)} -> signal.write("mono.wav", channels: 1, rate: 100)'
    )
    rate, mono = folder.load_wav("mono.wav")
    assert (rate, mono.tolist()) == (100, stereo.mean(axis=1).tolist())
    folder.run('signal.read("mono.wav") -> signal.write("three.wav", channels: 3, encoding: "s16")')
    expected = np.repeat(np.round(mono * 32768)[:, None], 3, axis=1)
    np.testing.assert_array_equal(folder.load_wav("three.wav")[1], expected)


@pytest.mark.parametrize(("encoding", "datatype"), [("f32", "cf32_le"), ("s16", "ci16_le")])
def test_sigmf_is_written_as_its_library_reads_it(folder, encoding, datatype):
    samples = np.round(noise(1000, is_complex=True) * 32000) / 32768
    source = folder.source("in", samples, 1234.5)
    folder.run(f'{source} -> signal.write("out/a.b.sigmf-meta", encoding: "{encoding}")')
    recording = sigmf.sigmffile.fromfile(str(folder.path / "out/a.b.sigmf-meta"))
    recording.validate()
    assert recording.get_global_field("core:datatype") == datatype
    assert recording.get_global_field("core:sample_rate") == 1234.5
    np.testing.assert_array_equal(recording.read_samples(), samples)
    report = folder.run('signal.read("out/a.b") -> signal.write("back.wav")')
    assert "1235 Hz for 1234.5 Hz" in messages(report)["rounded-rate"]
    np.testing.assert_array_equal(reference(folder.path / "back.wav")[0].view("c8")[:, 0], samples)


def test_sigmf_finds_samples_within_another_file_and_misses_those_cut_off(folder):
    (folder.path / "odd.dat").write_bytes(b"head" + RAMP.astype(">i2").tobytes() + b"end")
    meta = {
        "global": {"core:datatype": "ri16_be", "core:dataset": "odd.dat", "core:trailing_bytes": 3},
        "captures": [{"core:sample_start": 0, "core:header_bytes": 4}],
    }
    (folder.path / "in.sigmf-meta").write_text(json.dumps(meta))
    samples, _, diagnostics = read(folder, '"in", rate: 8000')
    assert (samples.tolist(), diagnostics) == (scaled(RAMP).tolist(), [])
    meta["annotations"] = [{"core:sample_start": 1000, "core:sample_count": 500}]
    (folder.path / "in.sigmf-meta").write_text(json.dumps(meta))
    assert "after 1001 of its 1500 frames" in folder.refusal('signal.read("in") -> discard()')


@pytest.mark.parametrize("path", ["in.wav", "-"])
def test_a_truncated_file_fails_the_run_but_loses_nothing(folder, path):
    data = riff(fmt(), DATA)[: 44 + 2 * 700 + 1]
    (folder.path / "in.wav").write_bytes(data)
    ran = piped(folder, f'signal.read("{path}") -> signal.write("out.wav")', data, status=1)
    assert b"truncated: it ends after 700 of its 1001 frames" in ran.stderr
    np.testing.assert_array_equal(folder.load_wav("out.wav")[1], RAMP[:700])


@pytest.mark.parametrize("path", ["in", "-"])
@pytest.mark.parametrize(
    ("form", "data", "count"),
    [("s16", RAMP.tobytes() + b"x", 1), ("wav", riff(fmt(), DATA) + bytes(200_000), 200_000)],
    ids=["raw", "wav"],
)
def test_trailing_bytes_are_counted(folder, path, form, data, count):
    (folder.path / "in").write_bytes(data)
    ran = piped(folder, f'signal.read("{path}", "{form}") -> signal.write("out.s16")', data)
    assert f"left out {count} trailing byte".encode() in ran.stderr
    assert (folder.path / "out.s16").read_bytes() == RAMP.tobytes()


def test_clipping_and_nan_are_counted(folder):
    source = folder.source("in", np.tile([1, -1, 1.5, -2.5, np.nan, 0.5], 5000))
    found = messages(folder.run(f'{source} -> signal.write("out.s16")'))
    assert "clipped 10000 samples; the peak was 2.5" in found["clipped"]
    assert "silence for 5000 samples" in found["not-finite"]
    stored = np.fromfile(folder.path / "out.s16", "<i2")
    assert stored[-6:].tolist() == [32767, -32768, 32767, -32768, 0, 16384]
    assert list(messages(folder.run(f'{source} -> signal.write("out.f32")'))) == ["not-finite"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"fLaC" + bytes(100), "does not start as a WAV file"),
        (riff(fmt(), DATA)[:30], "ends within its header"),
        (riff(fmt(tag=0x11), DATA), "codec 0x0011"),
        (riff(fmt(channels=0), DATA), "0 channels"),
        (riff(fmt(tag=3), DATA), "damaged"),
        (riff(fmt()) + bytes(100_000), "no samples"),
    ],
    ids=range(7),
)
def test_check_names_what_is_wrong_with_a_header(folder, data, cause):
    (folder.path / "in.wav").write_bytes(data)
    message = folder.refusal('signal.read("in.wav") -> discard()', command="check")
    assert "in.wav" in message
    assert cause in message


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ('signal.read("?.wav") -> discard()', "matches 2"),
        ('signal.read("none.wav") -> signal.gain(2) -> discard()', "no file matches"),
        ('signal.read("g.flow") -> discard()', "shows no other format"),
        ('signal.read("a.wav", "s12") -> discard()', 'no format is named "s12"'),
        ('signal.read("a.wav", rate: 0) -> discard()', "`rate` must be"),
        ('signal.read("a.wav", iq: true) -> discard()', "in pairs"),
        ('signal.read("a.wav", channels: 2) -> discard()', "the header says 1"),
        ('signal.read("a.wav", "s16") -> signal.write("b.wav")', "needs a sample rate"),
        ('signal.read("a.wav") -> signal.write("b.mp3")', "`.mp3`"),
        ('signal.read("a.wav") -> signal.write("b.cf32")', "the signal is real"),
        ('signal.read("a.wav") -> signal.write("b.wav", encoding: "s8")', "cannot hold"),
        ('signal.read("a.wav") -> signal.write("{index}.wav")', "go to one file"),
        ('signal.read("a.wav") -> signal.write("{stem}.{ext}")', "would be overwritten"),
        ('signal.read("a.wav") -> [signal.write("b.wav"), signal.write("b.wav")]', "twice"),
        ('signal.read("-", "u8") -> discard()\nsignal.read("-", "u8") -> discard()', "another"),
        ('range(3) -> signal.write("b.f32")', "f32 or c32"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(folder, graph, cause):
    for name in ["a.wav", "b.wav"]:
        (folder.path / name).write_bytes(riff(fmt(), DATA))
    assert cause in folder.refusal(graph)
    assert sorted(os.listdir(folder.path)) == ["a.wav", "b.wav", "g.flow"]
    assert (folder.path / "b.wav").read_bytes() == riff(fmt(), DATA)


@pytest.mark.parametrize(
    "graph",
    [
        'graph Copy(file: path) {\n signal.read(file) -> signal.gain(1)\n'
        ' -> signal.write("out/{stem}.wav")\n}\neach("*.wav", Copy)',
        "graph Load(file: path) out y {\n signal.read(file) -> y\n}\n"
        'each("*.wav", Load) -> signal.write("out/{stem}.wav", encoding: "s16", rate: 8000)',
    ],
    ids=["within", "after"],
)
def test_each_names_outputs_by_their_inputs_and_passes_over_a_bad_file(folder, graph):
    inputs = {"a": RAMP, "c": np.stack([RAMP, -RAMP], axis=1)}
    for stem, samples in inputs.items():
        wavfile.write(folder.path / f"{stem}.wav", 8000, samples)
    (folder.path / "b.wav").write_bytes(b"not sound")
    assert folder.run(graph, status=1)["holes"] == 1
    assert sorted(os.listdir(folder.path / "out")) == ["a.wav", "c.wav"]
    for stem, samples in inputs.items():
        np.testing.assert_array_equal(folder.load_wav(f"out/{stem}.wav")[1], samples)


def test_check_needs_no_file_and_leaves_a_pipe_alone(folder):
    os.mkfifo(folder.path / "fifo.wav")
    reader, writer = os.pipe()
    os.write(writer, riff(fmt(), DATA))
    os.close(writer)
    for path in ["later.wav", "later", "later.sigmf-meta", "fifo.wav", "-"]:
        (folder.path / "g.flow").write_text(f'signal.read("{path}") -> signal.write("out.wav")')
        assert folder.tidemill("check", "g.flow", stdin=reader).stderr == b""
    with open(reader, "rb") as pipe:
        assert pipe.read() == riff(fmt(), DATA)


def test_named_pipes_carry_more_than_the_backlog(folder):
    samples = np.tile(RAMP, 5000)
    for name in ["in", "out"]:
        os.mkfifo(folder.path / name)
    data = riff(fmt(), chunk(b"data", samples.tobytes()))
    threading.Thread(target=(folder.path / "in").write_bytes, args=[data], daemon=True).start()
    with started(folder, 'signal.read("in") -> signal.write("out")') as run:
        copy, rate = soundfile.read(io.BytesIO((folder.path / "out").read_bytes()), dtype="int16")
        assert (run.wait(), rate) == (0, 8000)
    np.testing.assert_array_equal(copy, samples)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_each_frame_of_a_slow_source_comes_out_before_the_next_goes_in(folder, threads):
    graph = 'signal.read("-", "s16") -> signal.gain(2) -> signal.write("-", "f32")'
    with started(folder, graph, "--threads", threads) as run:
        run.stdin.write(b"\0")
        for level in range(20):
            # The rest of one sample, and half of the next.
            run.stdin.write(bytes([level, 0]))
            assert struct.unpack("<f", run.stdout.read(4)) == (level / 64,)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_keeps_a_live_recording_whole(folder, threads):
    graph = 'x = signal.read("-")\nx -> signal.write("take.wav")\nx -> signal.write("-", "s16")'
    with started(folder, graph, "--threads", threads) as run:
        run.stdin.write(riff(fmt(), chunk(b"data", RAMP.tobytes(), 0x80000000), size=0x80000024))
        echoed = b""
        while len(echoed) < RAMP.nbytes:
            echoed += run.stdout.read(RAMP.nbytes) or pytest.fail("the run has ended")
        run.send_signal(signal.SIGINT)
        assert run.wait() == 0, run.stderr.read()
    np.testing.assert_array_equal(folder.load_wav("take.wav")[1], RAMP)
    assert sorted(os.listdir(folder.path)) == ["g.flow", "take.wav"]


def test_ctrl_c_keeps_what_a_slow_graph_has_yet_to_take(folder):
    graph = 'x = signal.read("-", "s8")\nx -> signal.write("take.s8")\nx -> signal.write("-", "s8")'
    data = np.random.default_rng(0).bytes(3_000_000)
    with started(folder, graph) as run:
        # Nobody reads the echo yet, so the graph stands while its input is read ahead.
        assert run.stdin.write(data) == len(data)
        echoed = run.stdout.read(1)
        run.send_signal(signal.SIGINT)
        echoed += run.stdout.readall()
        assert run.wait() == 0
    assert echoed == (folder.path / "take.s8").read_bytes() == data


def test_a_failed_run_leaves_a_playable_partial_file_and_harms_no_other(folder):
    for name in ["out.wav", "out.wav.partial"]:
        (folder.path / name).write_text("older")
    (folder.path / "in.s16").write_bytes(bytes(20_000_000))
    graph = (
        'x = signal.read("in.s16", rate: 8000)\n'
        'x -> signal.write("out.wav")\nx -> signal.write("-", "f32")'
    )
    with started(folder, graph) as run:
        # The full pipe holds the run until its input has been cut.
        while not (folder.path / "out.wav.2.partial").exists():
            assert run.stdout.read(4096)
        os.truncate(folder.path / "in.s16", 0)
        _, said = run.communicate()
    assert run.returncode == 1
    assert b"truncated during the run" in said
    assert b"out.wav.2.partial" in said
    assert len(folder.load_wav("out.wav.2.partial")[1]) > 0
    for name in ["out.wav", "out.wav.partial"]:
        assert (folder.path / name).read_text() == "older"


def test_what_a_killed_run_leaves_still_plays(folder):
    with started(folder, 'signal.read("-", "s16", 8000) -> signal.write("out.wav")') as run:
        run.stdin.write(np.tile(RAMP, 30).tobytes())
        wait_for_size(folder.path / "out.wav.partial", 10_000)
        run.kill()
        run.wait()
    samples, _ = soundfile.read(folder.path / "out.wav.partial", dtype="int16")
    np.testing.assert_array_equal(samples[: len(RAMP)], RAMP)
    assert not (folder.path / "out.wav").exists()


@pytest.mark.parametrize("source", [ZEROS, 'signal.read("in.s16", rate: 8000)'])
def test_a_closed_pipe_ends_the_run_quietly(folder, source):
    (folder.path / "in.s16").write_bytes(bytes(20_000_000))
    with started(folder, f'{source} -> signal.write("-")') as run:
        assert run.stdout.read(4) == b"RIFF"
        run.stdout.close()
        assert run.wait() == 0
        said = run.stderr.read()
    assert b"error" not in said
    assert b"warning" not in said


@pytest.mark.parametrize(("mode", "length"), [("wb", RAMP.nbytes), ("ab", 0xFFFFFFFF)])
def test_redirected_output_gets_its_length_where_that_is_possible(folder, mode, length):
    (folder.path / "in.wav").write_bytes(riff(fmt(), DATA))
    (folder.path / "g.flow").write_text('signal.read("in.wav") -> signal.write("-")')
    with open(folder.path / "out.wav", mode) as out:
        subprocess.run([TIDEMILL, "run", "g.flow"], cwd=folder.path, stdout=out, check=True)
    assert (folder.path / "out.wav").read_bytes().endswith(chunk(b"data", RAMP.tobytes(), length))
