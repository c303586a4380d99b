import pytest

from cleanstage.suite.loading.load import load
from cleanstage.trial.preparing.preparer import Preparer
from tests.support import shop
from tests.support.stores import WORLD

# A model reads them in this order, and stored baselines were measured with it.
OFFERED = """
    sql shell read_file write_file list_files
    memory_get memory_put memory_search memory_delete
    index_search index_read index_add index_remove
    objects_list objects_get objects_put objects_delete
    mail_list mail_read mail_send mail_move mail_delete
    payments_list payments_get payments_charge payments_capture payments_cancel payments_refund
    http
"""


@pytest.mark.docker
def test_built_in_tools_are_offered_in_one_order_however_the_suite_lists_them(tmp_path):
    grants = ["http", "mail", "files", "payments", "sql", "objects", "shell", "index", "memory"]
    suite = load(shop.write_suite(tmp_path, tools=grants, tasks=[shop.TASK | {"world": WORLD}]))
    spec = Preparer(suite, "test-tool-order").spec(suite.tasks[0], "noop")
    assert [schema.name for schema in spec.tools] == OFFERED.split()
