-- The history of `fcmsim watch`. These names are a stored format: a change needs a lift in
-- fcmsim/store/migrations/histories.py. Times of the host are seconds since 1970.

-- The first model, and those that `learn` has made from it.
CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    content TEXT NOT NULL -- as in model.json
);

-- What windows were judged by: a model, and the settings of `predict` as JSON.
CREATE TABLE rules (
    id INTEGER PRIMARY KEY,
    model INTEGER NOT NULL REFERENCES models,
    settings TEXT NOT NULL,
    used INTEGER NOT NULL, -- greatest for those of the latest run
    limits TEXT, -- JSON: each gauge's least and greatest. NULL only within a migration.
    UNIQUE (model, settings)
);

-- One file, or one run of standard input, and how far it has been read.
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    first_seen REAL NOT NULL,
    rows INTEGER NOT NULL, -- that it has in `windows`, not counting provisional ones
    seconds REAL NOT NULL, -- in those rows
    reported INTEGER NOT NULL, -- the first sample of the last window that was printed
    done INTEGER NOT NULL, -- nothing is left to read until the file changes
    refused_under INTEGER, -- the rules under which it could not be read
    hopeless INTEGER NOT NULL, -- and more of the same bytes will not mend that
    summary TEXT NOT NULL, -- a sentence on how it was read
    bad_lines INTEGER NOT NULL,
    heading BLOB NOT NULL DEFAULT x'', -- its lines above the rows, for a log that follows without
    path BLOB UNIQUE, -- NULL once the path holds another record; a name need not be Unicode
    source BLOB NOT NULL,
    -- The read position, with the bytes at both ends, by which the file is known again.
    bytes_read INTEGER NOT NULL,
    first_bytes BLOB NOT NULL,
    last_bytes BLOB NOT NULL,
    -- The file as it was when it was last read.
    size INTEGER,
    modified REAL,
    changed REAL,
    -- The logger's clock, on which `windows.start` counts. NULL until the first window.
    clock_first REAL, -- its first reading
    clock_columns TEXT, -- a JSON list of the columns that it came from
    clock_origin INTEGER, -- nanoseconds since 1970; NULL if the file gives plain seconds
    clock_format TEXT,
    clock_zero REAL,
    clock_shifts TEXT, -- JSON: when it was set for summer time or back, and by how many seconds
    clock_order TEXT, -- of day, month and year, such as mdy; '' if its dates need none or show none
    clock_date TEXT -- its first date as written, while that order is open; otherwise ''
);
CREATE INDEX records_with_open_dates ON records (id) WHERE clock_date != '';
CREATE INDEX unfinished_records ON records (done);
CREATE INDEX records_by_ending ON records (substr(last_bytes, -64));

-- Each record's time line, in the order of `id`: windows, left-over samples and gaps.
CREATE TABLE windows (
    id INTEGER PRIMARY KEY,
    record INTEGER NOT NULL,
    rules INTEGER NOT NULL REFERENCES rules,
    provisional INTEGER NOT NULL, -- cut as if the file had ended; replaced if it grows
    first_sample INTEGER NOT NULL,
    start REAL NOT NULL,
    seconds REAL NOT NULL, -- that it adds to the time line
    is_window INTEGER NOT NULL,
    follows INTEGER NOT NULL, -- straight on from the window before
    set_aside TEXT NOT NULL, -- why it is no usable window; '' if it is one
    faulty_channel TEXT NOT NULL,
    context TEXT, -- a JSON object with the slow channels that have a value
    features BLOB, -- every BLOB of numbers holds little-endian doubles
    -- The verdict, as in the line that was printed.
    cluster INTEGER,
    membership REAL,
    unfamiliar INTEGER,
    score REAL,
    reason TEXT,
    alarm TEXT,
    context_means TEXT -- as `context`, but each channel's mean over the window
);
CREATE INDEX windows_of_a_record ON windows (record);
CREATE INDEX windows_in_time ON windows (record, start, is_window);
CREATE INDEX provisional_windows ON windows (record) WHERE provisional;

-- What each gauge read in each row of `windows`, in its own unit. NULL where that is not known.
CREATE TABLE readings (
    window INTEGER NOT NULL REFERENCES windows ON DELETE CASCADE,
    channel INTEGER NOT NULL, -- its place among the model's, from 0
    mean REAL,
    least REAL,
    greatest REAL,
    rms REAL,
    peak REAL,
    jump REAL,
    first_level REAL,
    last_level REAL,
    least_at REAL, -- these three are seconds after the window's start
    greatest_at REAL,
    jump_at REAL,
    rail REAL, -- the value that it was clipped at; infinite if it was over its range
    rail_at REAL,
    at_rail INTEGER, -- samples that are piled up there
    over_range INTEGER, -- samples that are an over-range code
    fault INTEGER, -- in its samples: 0 none, 1 a dropout, 2 stuck
    health TEXT, -- the verdict: sound, lost, stuck, clipped, over range, reversed, low or high gain
    -- Its rainflow count, which is NULL without --sn-slope.
    damage REAL, -- of the cycles that close within it, on the curve of its window's rules
    cycles BLOB, -- their histogram: 16-bit pairs of a bin (a double's top 15 bits) and a count
    residual BLOB, -- the turning points that are left open; NaN where the count starts again
    bands BLOB, -- power density
    strongest_line BLOB, -- its bin, and its density
    probes BLOB, -- a few samples, less their mean
    outline BLOB, -- the least of each stroke, then the greatest
    shapes BLOB, -- little-endian half-precision numbers, if the model's features are auto
    missing REAL, -- the share of its samples, in a window with a dropout
    PRIMARY KEY (window, channel)
);

-- Each alarm as an episode. `silent` and `unread` are of a source or a file, and have no channel.
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY,
    alarm TEXT NOT NULL,
    channel TEXT, -- '' for `unfamiliar`, which is of all the gauges
    file TEXT NOT NULL, -- in which it began
    time, -- its start on the logger's clock: a stamp, or seconds
    end_time, -- so far
    seconds REAL NOT NULL,
    peak REAL, -- a reading, a change of level, a ratio, a share of time or a score
    reason TEXT NOT NULL,
    lasts INTEGER NOT NULL DEFAULT 0,
    raised_at REAL, -- NULL where a migration could not tell
    acknowledged_at REAL, -- NULL while it waits
    -- Its span, by which a later window joins it: seconds since 1970 or, if it is not dated,
    -- the ids of its windows times their step.
    dated INTEGER,
    first_at REAL,
    last_at REAL,
    score REAL, -- its largest, as a multiple of its limit; NULL for a gauge at its rail
    held REAL, -- the seconds in which it was raised, over which `peak` may be a mean
    cause_time -- when its cause came, such as an overload's peak; NULL where only `time` is known
);
CREATE INDEX alarms_in_time ON alarms (alarm, channel, last_at);
CREATE INDEX alarms_of_a_file ON alarms (file);
CREATE INDEX lasting_alarms ON alarms (id) WHERE lasts;

-- When each source last gave a window.
CREATE TABLE sources (
    source BLOB PRIMARY KEY,
    heard_at REAL NOT NULL,
    ahead REAL NOT NULL, -- seconds by which its file came faster than the clock
    file TEXT NOT NULL,
    time,
    silence INTEGER, -- the row of `alarms`, while it is silent
    patience REAL -- seconds after which it is silent; NULL if nobody listens
);

-- What every report of this history says of how its rows were stored.
CREATE TABLE notes (note TEXT NOT NULL);

-- Lines of JSON that are stored and may not have been printed.
CREATE TABLE unprinted (line TEXT NOT NULL);
