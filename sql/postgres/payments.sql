-- The statements of a payment, in the order that it runs them.
--
-- Times are microseconds since 1970. They come from clock_timestamp(), which unlike
-- now() moves during a transaction, and so can be read after a lock is taken.
--
-- Plans are cached, perhaps while a table is still empty. Two habits keep them on an index.
-- An array in a sub-select is hidden from the planner, which then does not plan each call
-- anew. A LATERAL look-up cannot become a join that reads the whole table.

-- name: lock_accounts
-- Reads the accounts in $1, and locks in that order those for which $2 is true. The last
-- column tells whether id $3 is used, in a form that takes the index however small the table.
SELECT a.id, a.unit, a.balance, a.held, a.overdraft, a.external, a.frozen, a.version, a.ceiling, a.closed, k.locks,
    (date_part('epoch', clock_timestamp()) * 1000000)::bigint,
    coalesce((SELECT id FROM debitonce_journal WHERE id >= $3 ORDER BY id LIMIT 1) = $3, false)
FROM unnest((SELECT $1::text[]), (SELECT $2::boolean[])) AS k (id, locks),
    LATERAL (
        SELECT * FROM (SELECT * FROM debitonce_accounts WHERE id = k.id AND k.locks FOR NO KEY UPDATE) locked
        UNION ALL
        SELECT * FROM debitonce_accounts WHERE id = k.id AND NOT k.locks
    ) a;

-- name: select_lines
-- The first lines of an id also tell its order, and whether it has refunds.
SELECT id, at, coalesce(from_account, ''), coalesce(to_account, ''), coalesce(amount, 0),
    coalesce(from_balance, 0), coalesce(to_balance, 0), coalesce(refund_of, ''), coalesce(metadata, ''),
    coalesce(CASE WHEN line_number <= 1 THEN (SELECT CASE WHEN t.id = coalesce(j.refund_of, j.id) THEN t.order_id END
        FROM debitonce_attempts t WHERE t.id >= coalesce(j.refund_of, j.id) ORDER BY t.id LIMIT 1) END, ''),
    coalesce(line_number <= 1 AND (SELECT r.refund_of FROM debitonce_journal r WHERE r.refund_of >= j.id ORDER BY r.refund_of LIMIT 1) = id, false)
FROM debitonce_journal j
WHERE id = ANY((SELECT $1::text[])::text[])
ORDER BY id, line_number;

-- name: select_refunded
SELECT refund_of, to_account, from_account, sum(amount)::bigint
FROM debitonce_journal
WHERE refund_of = ANY((SELECT $1::text[])::text[])
GROUP BY 1, 2, 3;

-- name: apply_changes
-- The one write of the ledger. It is a single statement so that a busy account stays locked
-- for only one round trip and the commit. It returns the accounts as they were, or nothing,
-- having changed nothing, if one of them is missing or would fall below its floor.
WITH booking AS MATERIALIZED (
    -- The time is read once every account is locked, and is later than all their entries
    -- even if the clock has stepped back. Each transfer adds its own tick to it.
    SELECT greatest((date_part('epoch', clock_timestamp()) * 1000000)::bigint, max(a.booked_at) + 1) AS at,
        array_agg(a.balance) AS opening
    -- In a select list the arrays are read in step, without first being copied. The look-ups keep their order.
    FROM (SELECT unnest((SELECT $1::text[])) AS id, unnest($2::bigint[]) AS credit, unnest($3::bigint[]) AS reserved) c,
        LATERAL (SELECT * FROM debitonce_accounts WHERE id = c.id FOR NO KEY UPDATE) a
    HAVING count(*) FILTER (WHERE a.external OR a.balance + c.credit >= a.held + c.reserved - a.overdraft) = $6::bigint
), posted AS (
    INSERT INTO debitonce_journal (id, line_number, at, amount, refund_of, metadata,
        from_account, from_balance, debited_at, to_account, to_balance, credited_at)
    SELECT l.id, l.number, coalesce(nullif($7::bigint, 0), booking.at) + l.tick,
        nullif(l.amount, 0), nullif(l.refund_of, ''), nullif(l.metadata, ''),
        nullif(l.payer, ''), booking.opening[l.payer_n] + l.payer_sum, CASE WHEN l.amount > 0 THEN booking.at + l.tick END,
        nullif(l.payee, ''), booking.opening[l.payee_n] + l.payee_sum, CASE WHEN l.amount > 0 THEN booking.at + l.tick END
    FROM booking, (SELECT unnest($8::text[]) AS id, unnest($9::int[]) AS number, unnest($10::int[]) AS tick,
        unnest($11::bigint[]) AS amount, unnest($12::text[]) AS refund_of, unnest($13::text[]) AS metadata,
        unnest($14::text[]) AS payer, unnest($15::int[]) AS payer_n, unnest($16::bigint[]) AS payer_sum,
        unnest($17::text[]) AS payee, unnest($18::int[]) AS payee_n, unnest($19::bigint[]) AS payee_sum) l
), recorded AS (
    INSERT INTO debitonce_outbox (at, events) SELECT at, $20::bytea FROM booking WHERE $20 <> ''
)
-- This reads booking in sub-selects, since a join would copy its array for each account.
UPDATE debitonce_accounts a
SET balance = a.balance + c.credit, held = a.held + c.reserved, version = a.version + c.versions,
    booked_at = CASE WHEN c.last_tick < 0 THEN a.booked_at ELSE (SELECT at FROM booking) + c.last_tick END
FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])
    WITH ORDINALITY AS c (id, credit, reserved, versions, last_tick, n)
-- With a plain "=", a plan made while the table was tiny would read the whole index for each account.
WHERE a.id = ANY(ARRAY[c.id]) AND EXISTS (SELECT FROM booking)
    -- Always true. It has the planner expect few accounts, and so find each by index and keep its plan.
    AND c.n BETWEEN 1 AND $6
RETURNING a.id, a.unit, a.balance - c.credit, a.held - c.reserved, a.overdraft, a.external, a.frozen, a.version - c.versions,
    a.ceiling, a.closed, (SELECT at FROM booking), (date_part('epoch', clock_timestamp()) * 1000000)::bigint;

-- name: select_busy_accounts
-- Those of the accounts that another transaction has locked. It locks the others.
SELECT a.id, a.version
FROM debitonce_accounts a
WHERE a.id = ANY((SELECT $1::text[])::text[])
    AND (SELECT true FROM debitonce_accounts WHERE id = a.id FOR NO KEY UPDATE SKIP LOCKED) IS NULL;
