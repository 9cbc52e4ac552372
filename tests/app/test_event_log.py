import queue

import dagster as dg

from lake_resources.instance import dagster_home


def test_a_watcher_hears_of_events_while_their_writer_stays_open(box):
    box.configure().lake.prepare()
    home, heard = str(dagster_home(box.lake)), queue.Queue()
    with dg.DagsterInstance.from_config(home) as writer, dg.DagsterInstance.from_config(home) as ui:
        run = writer.add_run(dg.DagsterRun("curate"))
        ui.watch_event_logs(run.run_id, None, lambda event, cursor: heard.put(event.message))
        writer.report_engine_event("under way", run)
        assert heard.get(timeout=60) == "under way"
