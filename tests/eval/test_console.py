import pytest

from eval import InputError
from eval.support import console


def test_tables_line_up(capsys):
    console.print_table(["Name", "EER", "n"], [["long name", (1.234, "1 to 2"), None]])
    assert capsys.readouterr().out.splitlines() == ["Name          EER  n", "long name    1.23  -", "           1 to 2"]


def test_bad_input_becomes_a_message_and_a_status(capsys):
    def command():
        raise InputError("is empty", "Fill it", "a.csv")

    with pytest.raises(SystemExit, match="1"):
        console.run_command(command)
    assert tuple(capsys.readouterr()) == ("", "Error: a.csv: is empty. Fill it.\n")


def test_progress_in_a_log_stays_off_standard_output(capsys, monkeypatch):
    monkeypatch.setattr(console, "LOG_EVERY_SECONDS", -1)
    with console.progress("Reading", total=4, done=1) as advance:
        advance(1)
    assert tuple(capsys.readouterr()) == ("", "Reading: 50%, about 0 s left\n")


def test_intervals_are_written_one_way():
    assert console.format_interval((1, 2.345)) == "1.00 to 2.35"
    assert console.format_interval([-1, 2], signed=True, decimals=1) == "-1.0 to +2.0"
