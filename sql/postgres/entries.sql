-- name: select_oldest_entries
-- The entries of account $1 strictly between ($2, $3) and ($4, $5), each a time and a line number.
-- It merges two index ranges, so its cost follows the page and not the account. A planner
-- without statistics that saw the inner limits would sort the whole account.
SELECT * FROM (
    SELECT id, -amount AS amount, from_balance, debited_at AS at, line_number, to_account, coalesce(refund_of, '')
    FROM debitonce_journal
    WHERE from_account = $1 AND debited_at BETWEEN $2 AND $4 AND (debited_at > $2 OR line_number > $3) AND (debited_at < $4 OR line_number < $5)
    ORDER BY debited_at, line_number
    LIMIT (SELECT CAST($6 AS bigint))
) AS debits
UNION ALL
SELECT * FROM (
    SELECT id, amount AS amount, to_balance, credited_at AS at, line_number, from_account, coalesce(refund_of, '')
    FROM debitonce_journal
    WHERE to_account = $1 AND credited_at BETWEEN $2 AND $4 AND (credited_at > $2 OR line_number > $3) AND (credited_at < $4 OR line_number < $5)
    ORDER BY credited_at, line_number
    LIMIT (SELECT CAST($6 AS bigint))
) AS credits
ORDER BY at, line_number
LIMIT $6;

-- name: select_newest_entries
SELECT * FROM (
    SELECT id, -amount AS amount, from_balance, debited_at AS at, line_number, to_account, coalesce(refund_of, '')
    FROM debitonce_journal
    WHERE from_account = $1 AND debited_at BETWEEN $2 AND $4 AND (debited_at > $2 OR line_number > $3) AND (debited_at < $4 OR line_number < $5)
    ORDER BY debited_at DESC, line_number DESC
    LIMIT (SELECT CAST($6 AS bigint))
) AS debits
UNION ALL
SELECT * FROM (
    SELECT id, amount AS amount, to_balance, credited_at AS at, line_number, from_account, coalesce(refund_of, '')
    FROM debitonce_journal
    WHERE to_account = $1 AND credited_at BETWEEN $2 AND $4 AND (credited_at > $2 OR line_number > $3) AND (credited_at < $4 OR line_number < $5)
    ORDER BY credited_at DESC, line_number DESC
    LIMIT (SELECT CAST($6 AS bigint))
) AS credits
ORDER BY at DESC, line_number DESC
LIMIT $6;

-- name: select_clock_and_last_booking
SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint,
    coalesce((SELECT booked_at FROM debitonce_accounts WHERE id = $1), 0);

-- name: select_is_standby
SELECT pg_is_in_recovery();

-- name: select_booking_transactions
-- The other transactions that may have read a booking time before $1, and have yet to end.
-- Each took this lock on the journal, or to open an account, before it read the clock.
-- The start of another role's transaction is hidden, so that one counts too.
SELECT l.virtualtransaction
FROM pg_locks l
WHERE l.relation IN ('debitonce_journal'::regclass, 'debitonce_accounts'::regclass) AND l.mode = 'RowExclusiveLock'
    AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND l.pid IS DISTINCT FROM pg_backend_pid()
    AND NOT EXISTS (SELECT FROM pg_stat_get_activity(l.pid) a
        WHERE a.pid = l.pid AND date_part('epoch', a.xact_start) * 1000000 >= $1::bigint);
