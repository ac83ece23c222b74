package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"regexp"
	"strings"

	"github.com/lib/pq"
)

// hostList splits a URL around a list of hosts. An @ further on in the path means that the comma is in a password.
var hostList = regexp.MustCompile(`^(\w+://(?:[^/?#]*@)?)([^/?#@]*,[^/?#@]*)((?:/[^?@]*)?(?:\?.*)?)$`)

// listHosts rewrites libpq's postgres://a:5432,b/db, which neither net/url nor lib/pq can read,
// with the hosts and ports as parameters. It leaves a malformed URL for lib/pq to refuse.
func listHosts(address string) string {
	parts := hostList.FindStringSubmatch(address)
	if parts == nil {
		return address
	}
	var hosts, ports []string
	for member := range strings.SplitSeq(parts[2], ",") {
		one, err := url.Parse("//" + member)
		if err != nil {
			return parts[1] + member + parts[3]
		}
		hosts, ports = append(hosts, one.Hostname()), append(ports, cmp.Or(one.Port(), "5432"))
	}
	u, err := url.Parse(parts[1] + parts[3])
	if err != nil {
		return address
	}
	query := u.Query()
	query.Set("host", strings.Join(hosts, ","))
	query.Set("port", strings.Join(ports, ","))
	u.Path, u.RawQuery = cmp.Or(u.Path, "/"), query.Encode()
	return u.String()
}

// reachesServerDirectly looks for a pooler. lib/pq numbers its prepared statements from 1 on each connection, so
// through one a number could run another client's SQL. A probe that fails for any reason therefore counts as a pooler.
func reachesServerDirectly(ctx context.Context, pool *sql.DB, cfg pq.Config, dial dialer) bool {
	cfg.Runtime = map[string]string{"debitonce.probe": "on"} // PostgreSQL takes this setting, and PgBouncer refuses it.
	connector, err := pq.NewConnectorConfig(cfg)
	if err != nil {
		return false
	}
	connector.Dialer(dial)
	probe := sql.OpenDB(connector)
	defer probe.Close()
	// A pooler that lets it pass either lends two idle clients one server process, or moves a client between several.
	const selectProcess = `SELECT pg_backend_pid()`
	var other int64
	if pool.QueryRowContext(ctx, selectProcess).Scan(&other) != nil {
		return false
	}
	var own [4]int64
	for i := range own {
		if probe.QueryRowContext(ctx, selectProcess).Scan(&own[i]) != nil || own[i] == other || own[i] != own[0] {
			return false
		}
	}
	return true
}
