package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/internal/testenv/servers"
	"github.com/debitonce/debitonce/ledger"
)

// overload is a crowd that asks too much of a server, while the row's own clients pay through it.
type overload struct {
	// connections is the crowd's usual size.
	connections int
	server      func(*trial) (url string, err error)
	pay         request
	// ask is one request of the crowd.
	ask func(*load.Conn, *source) (load.Reply, error)
	// after must succeed once the crowd has left. Default: ask.
	after func(*load.Conn, *source) (load.Reply, error)
	// eager says that the crowd does not heed Retry-After.
	eager bool
	// gets is the status, other than a 2xx, that counts as serving the crowd.
	gets int
	// locks is the account that someone keeps locked while the crowd lasts.
	locks string
	redis bool
	// prepare runs before the server starts, and check after the crowd has left.
	prepare, check func(*trial) error
}

func (o overload) serves(reply load.Reply) bool {
	return reply.Status < http.StatusMultipleChoices || reply.Status == o.gets
}

const (
	mib          = 1 << 20
	memoryCap    = 768 * mib
	largeOrder   = "large-order"
	notedPayment = `{"id":"noted","from":"bank","to":"water-co","amount":1}`
	bulkPath     = transfersPath + "/bulk"
)

var lockedAccount = item(0)

func fromLocked() payment {
	return payment{id: newID(), from: lockedAccount, to: lockedAccount + "-sold", amount: 1}
}

func startAPI(t *trial) (string, error) { return t.startServer(t.serve()) }

func startAtomic(t *trial) (string, error) {
	return t.startServer(t.child(job{Role: serveAtomic, DB: t.dbURL}))
}

// startProxy guards payments and reports, and leaves all else unguarded.
func startProxy(t *trial) (string, error) {
	upstream, err := t.start(t.child(job{Role: serveBare, Status: http.StatusCreated, Body: smallBody}), &t.meter.Generators)
	if err != nil {
		return "", err
	}
	cmd := proxyFront.proxy(t, upstream)
	cmd.Args = append(cmd.Args, "--route", "POST "+transfersPath, "--route", "POST "+reportPath)
	return t.startServer(cmd)
}

func underNewKey(path string, body []byte) func(*load.Conn, *source) (load.Reply, error) {
	return func(c *load.Conn, _ *source) (load.Reply, error) {
		return c.Post(path, body, keyHeader, newID(), callerHeader, "crowd")
	}
}

func stalling(path string, declared, sent int) func(*load.Conn, *source) (load.Reply, error) {
	body := make([]byte, sent)
	return func(c *load.Conn, _ *source) (load.Reply, error) {
		return c.Stall(path, declared, body, keyHeader, newID(), callerHeader, "crowd")
	}
}

// overloads are named so that a child process can be told which crowd to be.
func overloads() map[string]overload {
	direct, keyed := paying(toOneBiller).overHTTP, payingUnderKey(toRandomPayee).overHTTP
	repeats := []byte(`{"transfers":[` + strings.Repeat(notedPayment+",", 8999) + notedPayment + `]}`)
	return map[string]overload{
		"large-responses": {connections: 450, server: startProxy, pay: keyed, ask: underNewKey(reportPath, nil)},
		"stalled-uploads": {
			connections: 1000, server: startProxy, pay: keyed,
			ask: stalling(transfersPath, mib, mib-1), after: underNewKey(transfersPath, make([]byte, mib)),
		},
		"unsent-bodies": {connections: 2000, server: startProxy, pay: keyed, ask: stalling("/upload", 100, 0), after: underNewKey("/upload", []byte("x"))},
		"bulk-repeats": {
			connections: 2, server: startAPI, pay: direct, ask: underNewKey(bulkPath, repeats),
			prepare: booking(func(size) ledger.Transfer {
				return ledger.Transfer{ID: "noted", From: bank, To: biller, Amount: 1, Metadata: fmt.Appendf(nil, `{"note":"%016000d"}`, 0)}
			}),
		},
		"large-refunds": {
			connections: 500, server: startAPI, pay: direct,
			ask: func(c *load.Conn, s *source) (load.Reply, error) {
				return c.Post(transfersPath+"/"+largeOrder+"/refunds", s.text(`{"id":"`, newID(), `","amount":1}`))
			},
			prepare: booking(func(s size) ledger.Transfer {
				order := ledger.Transfer{ID: largeOrder}
				for range 2 * s.Payers {
					order.Legs = append(order.Legs, ledger.Leg{From: bank, To: smallShop, Amount: 100})
				}
				return order
			}),
		},
		"readers": {
			connections: 2000, server: startAPI, pay: direct, eager: true,
			ask: func(c *load.Conn, _ *source) (load.Reply, error) { return c.Get("/v1/accounts/" + bank + "/entries") },
		},
		"locked-atomic": {
			connections: 100, server: startAtomic, pay: keyed, locks: lockedAccount,
			ask: func(c *load.Conn, s *source) (load.Reply, error) { return postUnderKey(c, s, fromLocked()) },
		},
		"locked-sales":   lockedSales,
		"buyer-at-limit": buyerAtLimit,
		"unknown-orders": unknownOrders,
		"locked-transfers": {
			connections: 100, server: startAPI, pay: direct, locks: lockedAccount,
			ask: func(c *load.Conn, s *source) (load.Reply, error) { return c.Post(transfersPath, s.json(fromLocked())) },
		},
	}
}

func booking(transfer func(size) ledger.Transfer) func(*trial) error {
	return func(t *trial) error {
		books := ledger.New(t.db, ledger.Config{})
		defer books.Close()
		_, err := books.Transfer(t.ctx, transfer(t.lab.size))
		return err
	}
}

// addOverloads sets payments beside each crowd, at a multiple of its usual size, against payments alone.
func (t *table) addOverloads(multiple int, suffix string) {
	lives := target{text: "768 MiB, refusals 1 s", absolute: true, met: func(f finding) bool {
		return f.product.Memory < memoryCap && f.product.SlowRefusal < time.Second
	}}
	all := overloads()
	for _, name := range []string{"large-responses", "stalled-uploads", "unsent-bodies", "bulk-repeats", "large-refunds", "readers", "locked-atomic", "locked-transfers",
		"locked-sales", "buyer-at-limit", "unknown-orders"} {
		goal := lives
		if name == "readers" && multiple == 1 {
			goal = times(0.33).and(lives.text, lives.met)
		}
		o, where := all[name], onPostgres
		if o.redis {
			where = withRedis
		}
		t.add(name+suffix, "overload", o.beside(name, multiple, multiple*o.connections), o.beside(name, multiple, 0).named("payments alone"), crowd(where, goal))
	}
}

func (o overload) beside(name string, multiple, connections int) side {
	return side{run: func(t *trial) (r result, err error) {
		t.multiple, t.memoryCap = multiple, memoryCap
		w := work{prepare: o.prepare}
		if err := t.openBooks(w); err != nil {
			return r, err
		}
		url, err := o.server(t)
		if err != nil {
			return r, err
		}
		if connections == 0 {
			return t.drive(o.pay, url)
		}
		leave, err := o.gather(t, name, url, connections)
		if err != nil {
			return r, err
		}
		r, err = t.drive(o.pay, url)
		saw, witnessed, leaveErr := leave()
		if err := cmp.Or(err, leaveErr); err != nil {
			return r, err
		}
		recovery, err := o.recover(t, url)
		if err == nil && o.check != nil {
			err = o.check(t)
		}
		r.Memory, r.SlowRefusal = t.meter.peakMemory(), cmp.Or(witnessed, saw.SlowRefusal)
		r.Note = fmt.Sprintf("crowd: %d served, %d refused (p99 %s ms; a witness's %s), %d cut off; served again in %s ms",
			saw.Served, saw.Refused, cmp.Or(milliseconds(saw.SlowRefusal), "-"), cmp.Or(milliseconds(witnessed), "-"), saw.CutOff, milliseconds(recovery))
		return r, cmp.Or(err, t.checkNoUnknowns(), verifyBooks(t.ctx, t.db))
	}}
}

// A crowd of thousands has one thread, so its times include its own queue. It gets
// witnesses: a few more of its kind, in a process of their own, who heed Retry-After.
const witnesses, witnessedFrom = 20, 5000

// gather starts the crowd, and returns the function that ends it. That also gives the witnesses' SlowRefusal.
func (o overload) gather(t *trial, name, url string, connections int) (leave func() (crowdReport, time.Duration, error), err error) {
	unlock := func() error { return nil }
	if o.locks != "" {
		tx, err := t.db.BeginTx(t.ctx, nil)
		if err != nil {
			return nil, err
		}
		unlock = tx.Rollback
		t.later(func() error { _ = unlock(); return nil })
		if _, err := tx.ExecContext(t.ctx, `SELECT 1 FROM debitonce_accounts WHERE id = $1 FOR UPDATE`, o.locks); err != nil {
			return nil, err
		}
	}
	if t.lab.tiny {
		connections = 2
	}
	const perProcess = 10_000 // within a usual limit on open files
	var jobs []job
	for left := connections; left > 0; left -= perProcess {
		jobs = append(jobs, job{Role: beCrowd, Work: name, Upstream: url, Connections: min(left, perProcess)})
	}
	if connections >= witnessedFrom {
		jobs = append(jobs, job{Role: beCrowd, Work: name, Upstream: url, Connections: witnesses, Witness: true})
	}
	var members []*servers.Program
	for _, j := range jobs {
		member, err := servers.StartProgram(t.ctx, t.child(j))
		if err != nil {
			return nil, err
		}
		t.later(func() error { member.Kill(); return nil })
		members = append(members, member)
	}
	return func() (total crowdReport, witnessed time.Duration, err error) {
		for i, member := range members {
			var saw crowdReport
			err = errors.Join(err, member.Stop())
			_, report, _ := strings.Cut(member.Output(), "\n")
			if json.Unmarshal([]byte(report), &saw) != nil {
				err = errors.Join(err, fmt.Errorf("the crowd said: %.500s", report))
			}
			if jobs[i].Witness {
				witnessed = saw.SlowRefusal
				continue
			}
			total = crowdReport{total.Served + saw.Served, total.Refused + saw.Refused, total.CutOff + saw.CutOff, max(total.SlowRefusal, saw.SlowRefusal)}
		}
		return total, witnessed, errors.Join(err, unlock())
	}, nil
}

// recover returns how long it takes until a request like the crowd's is served.
func (o overload) recover(t *trial, url string) (time.Duration, error) {
	if o.after == nil {
		o.after = o.ask
	}
	for start := time.Now(); ; {
		conn, err := t.dial(url)
		if err != nil {
			return 0, err
		}
		reply, err := o.after(conn, newSources(1, 1)[0])
		if err == nil && o.serves(reply) {
			return time.Since(start), nil
		}
		if time.Since(start) > 10*time.Second {
			return 0, errors.Join(fmt.Errorf("the server has not recovered: %d %.300s", reply.Status, reply.Body), err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
