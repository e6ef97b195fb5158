CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    created_at INTEGER NOT NULL DEFAULT (unixepoch()),
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    view_uri TEXT NOT NULL,
    failure TEXT,
    input TEXT NOT NULL,
    result TEXT,
    CHECK ((result IS NULL) <> (failure IS NULL))
);

-- A fork has rows of its own here, for the same calls.
CREATE TABLE session_calls (
    session TEXT NOT NULL,
    call TEXT NOT NULL,
    view_state TEXT,
    PRIMARY KEY (session, call)
);
CREATE INDEX session_calls_by_call ON session_calls (call);

-- The id changes with every value, so that a delivery names the value and not the View.
CREATE TABLE contexts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    call TEXT NOT NULL,
    label TEXT NOT NULL,
    delivered INTEGER NOT NULL DEFAULT FALSE,
    content TEXT NOT NULL,
    UNIQUE (session, call)
);

-- The newest HTML of each View, shown while its server is away.
CREATE TABLE resources (
    server TEXT NOT NULL,
    uri TEXT NOT NULL,
    identity TEXT NOT NULL,
    digest TEXT NOT NULL,
    meta TEXT NOT NULL,
    html BLOB NOT NULL,
    PRIMARY KEY (server, uri)
);

CREATE TABLE local_storage (
    site TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (site, key)
);

CREATE TABLE consents (
    identity TEXT NOT NULL,
    kind TEXT NOT NULL,
    server TEXT NOT NULL,
    granted_at INTEGER NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (identity, kind)
);

-- Tools that dsh has asked about or denied.
CREATE TABLE guarded_tools (name TEXT PRIMARY KEY);

CREATE TABLE profiles (
    name TEXT PRIMARY KEY,
    key BLOB NOT NULL,
    port INTEGER
);
