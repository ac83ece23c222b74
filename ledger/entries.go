package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/debitonce/debitonce/internal/database"
	"github.com/debitonce/debitonce/problem"
)

// MaxPage is the most entries in one page.
const MaxPage = 10_000

// Entry is one side of one leg.
type Entry struct {
	Transfer string
	// Amount is negative for a debit.
	Amount int64
	// Balance is the account's, just after.
	Balance int64
	// At rises strictly within an account, in the order of commits.
	At time.Time
	// Counterparty is the account on the leg's other side.
	Counterparty string
	// RefundOf is set if Transfer is a refund.
	RefundOf string
	// Cursor continues after this entry, as Page.After.
	Cursor string
}

// Page selects entries. The zero value is the oldest 100.
type Page struct {
	// After is a cursor from an earlier page. Going forward, it never skips an
	// entry that commits later.
	After string
	// Limit is from 1 to MaxPage. Default 100.
	Limit int
	// Since and Before bound the time: Since <= At < Before. Zero is no bound.
	Since, Before time.Time
	NewestFirst   bool
}

// Statement is one page of an account's entries.
type Statement struct {
	Entries []Entry
	// Next is the cursor of the following page, or "" if there is none yet.
	Next string
}

// selectEntries merges two index ranges, so its cost follows the page and not the
// account. A planner without statistics that saw the limit would sort the whole account.
func selectEntries(direction string) *database.Statement {
	side := func(own, other, sign string) string {
		return `SELECT * FROM (SELECT id, ` + sign + `amount AS amount, ` + own + `_balance, ` + own + `_at AS at, ` + other + `_account,
			coalesce(refund_of, '') FROM debitonce_journal WHERE ` + own + `_account = $1 AND ` + own + `_at > $2 AND ` + own + `_at < $3
			ORDER BY ` + own + `_at ` + direction + ` LIMIT (SELECT CAST($4 AS bigint))) AS ` + own + `_side`
	}
	return &database.Statement{Postgres: side("from", "to", "-") + ` UNION ALL ` + side("to", "from", "") + ` ORDER BY at ` + direction + ` LIMIT $4`}
}

var selectOldest, selectNewest = selectEntries("ASC"), selectEntries("DESC")

// Entries returns a page of the account's entries, with the running balance.
func (l *Ledger) Entries(ctx context.Context, account string, page Page) (Statement, error) {
	limit, limitErr := pageSize(page.Limit)
	after, before, err := page.bounds()
	if err := cmp.Or(CheckID("the account's id", account), limitErr, err); err != nil {
		return Statement{}, err
	}
	query := selectOldest
	if page.NewestFirst {
		query = selectNewest
	}
	var entries []Entry
	err = l.read(ctx, query, func(rows *sql.Rows) error {
		var (
			e  Entry
			at int64
		)
		err := rows.Scan(&e.Transfer, &e.Amount, &e.Balance, &at, &e.Counterparty, &e.RefundOf)
		e.At, e.Cursor = timeOf(at), strconv.FormatInt(at, 10)
		entries = append(entries, e)
		return err
	}, account, after, before, limit+1)
	if err == nil && len(entries) == 0 {
		_, err = l.Account(ctx, account)
	}
	if err != nil {
		return Statement{}, err
	}
	if len(entries) > limit {
		return Statement{Entries: entries[:limit], Next: entries[limit-1].Cursor}, nil
	}
	return Statement{Entries: entries}, nil
}

// BalanceAt returns the account's balance after every entry up to and including at.
func (l *Ledger) BalanceAt(ctx context.Context, account string, at time.Time) (int64, error) {
	last, err := l.Entries(ctx, account, Page{Limit: 1, NewestFirst: true, Before: at.Add(time.Nanosecond)})
	if len(last.Entries) == 0 {
		return 0, err
	}
	return last.Entries[0].Balance, nil
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > MaxPage {
		return 0, problem.New(problem.Invalid, "limit is %d, and must be from 1 to %d", limit, MaxPage)
	}
	return cmp.Or(limit, 100), nil
}

// bounds returns the times that the page's entries lie strictly between.
func (p Page) bounds() (after, before int64, err error) {
	roundUp := func(t time.Time) int64 { return t.Add(time.Microsecond - 1).UnixMicro() }
	before = never
	if !p.Since.IsZero() {
		after = roundUp(p.Since) - 1
	}
	if !p.Before.IsZero() {
		before = roundUp(p.Before)
	}
	if p.After == "" {
		return after, before, nil
	}
	cursor, err := strconv.ParseInt(p.After, 10, 64)
	if err != nil || cursor < 0 {
		return 0, 0, problem.New(problem.Invalid, "after is not a cursor from an earlier page")
	}
	if p.NewestFirst {
		return after, min(before, cursor), nil
	}
	return max(after, cursor), before, nil
}
