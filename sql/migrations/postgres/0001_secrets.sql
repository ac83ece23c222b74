-- Keys that all instances share, such as the one that signs order tokens.
CREATE TABLE debitonce_secrets (
    name  text COLLATE "C" PRIMARY KEY,
    value bytea NOT NULL
);
