-- Keys that all instances share, such as the one that signs order tokens.
CREATE TABLE debitonce_secrets (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT, WITHOUT ROWID;
