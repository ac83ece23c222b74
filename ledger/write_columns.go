package ledger

import "github.com/debitonce/debitonce/internal/database"

// column returns one value for each row.
func column[Row, Value any](rows []Row, value func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

// changeColumns returns the change c of applyChange, and numbers the accounts.
func (b *book) changeColumns(changed []*account) []any {
	for i, a := range changed {
		a.change.position = int64(i + 1)
	}
	timeOfLine := func(count int64) int64 {
		if count == 0 {
			return 0
		}
		return b.stamp + count - 1
	}
	return []any{
		column(changed, func(a *account) string { return a.ID }),
		column(changed, func(a *account) int64 { return a.change.balance }),
		column(changed, func(a *account) int64 { return a.change.held }),
		column(changed, func(a *account) int64 { return a.change.version }),
		column(changed, func(a *account) int64 { return timeOfLine(a.change.first) }),
		column(changed, func(a *account) int64 { return timeOfLine(a.change.last) }),
	}
}

// lineColumns returns the columns of insertLines up to the running balances,
// which are counted from each account's opening balance.
func (b *book) lineColumns(opening func(*account) int64) []any {
	name := func(a *account) string {
		if a == nil {
			return ""
		}
		return a.ID
	}
	return append([]any{
		column(b.lines, func(l line) string { return l.id }),
		column(b.lines, func(l line) int64 { return l.number }),
		column(b.lines, func(l line) int64 { return l.amount }),
		column(b.lines, func(l line) string { return l.refundOf }),
		database.Private(column(b.lines, func(l line) string { return l.metadata })),
		column(b.lines, func(l line) string { return name(l.from) }),
		column(b.lines, func(l line) string { return name(l.to) }),
	}, b.sideColumns(func(a *account, i int) int64 {
		if a == b.lines[i].from {
			return opening(a) + b.lines[i].fromSum
		}
		return opening(a) + b.lines[i].toSum
	})...)
}

// sideColumns returns a value for the payer and one for the payee of each line.
func (b *book) sideColumns(value func(a *account, line int) int64) []any {
	from, to := make([]int64, len(b.lines)), make([]int64, len(b.lines))
	for i, l := range b.lines {
		if l.from != nil {
			from[i], to[i] = value(l.from, i), value(l.to, i)
		}
	}
	return []any{from, to}
}
