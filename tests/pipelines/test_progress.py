import logging
import time

from pipelines import progress


def test_off_a_terminal_only_long_work_shows_and_as_whole_lines_of_the_log(monkeypatch, capsys):
    lines, logger = [], logging.Logger("progress")
    logger.addFilter(lambda record: lines.append(record.getMessage()))
    monkeypatch.setattr(progress, "log", logger)
    with progress.progress_bar("quick", "step", 2) as bar:
        bar.update(2)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0.01)
    with progress.progress_bar("training", "step", 9) as bar:
        time.sleep(0.02)
        bar.update(4)
    assert set(lines) == {"training: step 4 of 9"} and not capsys.readouterr().err
