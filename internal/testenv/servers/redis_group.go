package servers

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Group is a Redis Cluster, or a primary and its replica watched by Sentinels.
type Group struct {
	Nodes     []*Redis // under Sentinel, the first starts as the primary
	Sentinels []*Redis
	url       string
}

const (
	clusterNodes = 3
	clusterSlots = 16384
	sentinels    = 3
	masterName   = "debitonce"
)

// StartCluster starts three primaries that share the slots between them.
func StartCluster(ctx context.Context) (*Group, error) { return startGroup(ctx, (*Group).formCluster) }

// StartSentinel starts a primary, a replica and three Sentinels, which fail
// over once the primary has been silent for two seconds.
func StartSentinel(ctx context.Context) (*Group, error) {
	return startGroup(ctx, (*Group).formSentinel)
}

func startGroup(ctx context.Context, form func(*Group, context.Context) error) (*Group, error) {
	g := &Group{}
	if err := form(g, ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// URL is the group's redis+cluster:// or redis+sentinel:// URL.
func (g *Group) URL() string { return g.url }

// Close ends every server and removes its files.
func (g *Group) Close() error {
	var err error
	for _, server := range append(g.Sentinels, g.Nodes...) {
		err = errors.Join(err, server.Close())
	}
	return err
}

func (g *Group) formCluster(ctx context.Context) error {
	for i := range clusterNodes {
		bus, err := freePort()
		if err != nil {
			return err
		}
		node, err := StartRedis(ctx, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus))
		if err != nil {
			return err
		}
		g.Nodes = append(g.Nodes, node)
		first, last := i*clusterSlots/clusterNodes, (i+1)*clusterSlots/clusterNodes-1
		if _, err := node.ask(ctx, fmt.Sprintf("CLUSTER ADDSLOTSRANGE %d %d", first, last)); err != nil {
			return err
		}
		if _, err := g.Nodes[0].ask(ctx, fmt.Sprintf("CLUSTER MEET %s %d %d", loopback, node.port, bus)); err != nil {
			return err
		}
	}
	g.url = groupURL("redis+cluster", g.Nodes, url.Values{})
	return allAnswer(ctx, g.Nodes, "CLUSTER INFO", "cluster_state:ok")
}

func (g *Group) formSentinel(ctx context.Context) error {
	primary, err := StartRedis(ctx, "--repl-diskless-sync-delay", "0")
	if err != nil {
		return err
	}
	g.Nodes = append(g.Nodes, primary)
	replica, err := StartRedis(ctx, "--replicaof", loopback, strconv.Itoa(primary.port))
	if err != nil {
		return err
	}
	g.Nodes = append(g.Nodes, replica)
	if err := allAnswer(ctx, g.Nodes[1:], "INFO replication", "master_link_status:up"); err != nil {
		return err
	}
	config := fmt.Sprintf(`sentinel monitor %[1]s %[2]s %[3]d 2
sentinel down-after-milliseconds %[1]s 2000
sentinel failover-timeout %[1]s 5000`, masterName, loopback, primary.port)
	for range sentinels {
		sentinel, err := startRedis(ctx, config, "--sentinel")
		if err != nil {
			return err
		}
		g.Sentinels = append(g.Sentinels, sentinel)
	}
	g.url = groupURL("redis+sentinel", g.Sentinels, url.Values{"master_name": {masterName}})
	return allAnswer(ctx, g.Sentinels, "INFO sentinel", fmt.Sprintf("slaves=1,sentinels=%d", sentinels))
}

// AwaitPrimary waits until every Sentinel names node as the primary.
func (g *Group) AwaitPrimary(ctx context.Context, node *Redis) error {
	return allAnswer(ctx, g.Sentinels, "INFO sentinel", "status=ok,address="+node.Addr()+",")
}

func groupURL(scheme string, servers []*Redis, query url.Values) string {
	for _, server := range servers[1:] {
		query.Add("addr", server.Addr())
	}
	return scheme + "://" + servers[0].Addr() + "?" + query.Encode()
}

func allAnswer(ctx context.Context, servers []*Redis, command, want string) error {
	return until(ctx, want, func() (bool, error) {
		for _, server := range servers {
			if answer, err := server.ask(ctx, command); !strings.Contains(answer, want) {
				return false, err
			}
		}
		return true, nil
	})
}

func (r *Redis) ask(ctx context.Context, command string) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: r.Addr(), Protocol: 2})
	defer client.Close()
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	return client.Do(ctx, args...).Text()
}
