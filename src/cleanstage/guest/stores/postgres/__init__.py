"""PostgreSQL: the guest's half."""

from cleanstage.guest import layout

FOLDER = layout.store_folder("postgres")
PORT = 5432
DATABASE = "app"
