package main

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"

	"github.com/google/uuid"

	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/ledger"
)

// source makes one client's requests.
type source struct {
	client  int
	wallets []string
	// last is the client's latest new payment.
	last   payment
	buffer []byte
}

func newSources(clients, payers int) []*source {
	wallets := make([]string, payers)
	for n := range wallets {
		wallets[n] = wallet(n)
	}
	sources := make([]*source, clients)
	for client := range sources {
		sources[client] = &source{client: client, wallets: wallets}
	}
	return sources
}

// newID is a random UUID: what most clients send, and the hardest kind of id on an index.
func newID() string { return idOf(rand.Uint64(), rand.Uint64()) }

func idOf(high, low uint64) string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], high)
	binary.BigEndian.PutUint64(id[8:], low)
	return id.String()
}

func (s *source) payer() string { return s.wallets[rand.IntN(len(s.wallets))] }

// payment is a transfer, and how it must end.
type payment struct {
	id, from, to string
	amount       int64
	want         load.Outcome
}

func (s *source) payment(from, to string) payment {
	return payment{id: newID(), from: from, to: to, amount: 100 + rand.Int64N(9900)}
}

func (p payment) transfer() ledger.Transfer {
	return ledger.Transfer{ID: p.id, From: p.from, To: p.to, Amount: p.amount}
}

// appendJSON leaves out an empty id, which makes the payment a leg or a token's terms.
func (p payment) appendJSON(b []byte) []byte {
	b = append(b, '{')
	if p.id != "" {
		b = load.Append(b, `"id":"`, p.id, `",`)
	}
	b = load.Append(b, `"from":"`, p.from, `","to":"`, p.to, `","amount":`)
	return append(strconv.AppendInt(b, p.amount, 10), '}')
}

// json is valid until the source's next body.
func (s *source) json(p payment) []byte {
	s.buffer = p.appendJSON(s.buffer[:0])
	return s.buffer
}

func (s *source) text(parts ...string) []byte {
	s.buffer = load.Append(s.buffer[:0], parts...)
	return s.buffer
}

// list is head, which opens an array, followed by the payments and the closing brackets.
func (s *source) list(head string, payments []payment) []byte {
	b := s.text(head)
	for _, p := range payments {
		b = append(p.appendJSON(b), ',')
	}
	b[len(b)-1] = ']'
	b = append(b, '}')
	s.buffer = b
	return s.buffer
}

func (s *source) transfers(n int, next pattern) []ledger.Op {
	ops := make([]ledger.Op, n)
	for i := range ops {
		ops[i] = next(s).transfer()
	}
	return ops
}

// pattern says who pays whom.
type pattern func(*source) payment

func toOneBiller(s *source) payment { return s.payment(s.payer(), biller) }
func toOwnBiller(s *source) payment { return s.payment(s.payer(), ownBiller(s.client)) }

func toRandomPayee(s *source) payment {
	n := len(s.wallets)
	from := rand.IntN(n)
	return s.payment(s.wallets[from], s.wallets[(from+1+rand.IntN(n-1))%n])
}

func fromOnePayer(s *source) payment {
	return s.payment(s.wallets[0], s.wallets[1+rand.IntN(len(s.wallets)-1)])
}

func aThirdRepeats(s *source) payment {
	if s.last.id != "" && rand.IntN(3) == 0 {
		repeat := s.last
		repeat.want = load.Replayed
		return repeat
	}
	s.last = toOneBiller(s)
	return s.last
}

func aThirdRefusals(s *source) payment {
	p := toOneBiller(s)
	if rand.IntN(3) == 0 {
		p.amount, p.want = 2*plenty, load.Refused
	}
	return p
}
