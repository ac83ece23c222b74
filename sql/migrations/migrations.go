// Package migrations embeds the schema, for programs that apply it with a
// migration tool of their own. Most call store.Migrate instead.
package migrations

import "embed"

// Files holds postgres/NNNN_name.sql and sqlite/NNNN_name.sql.
//
//go:embed postgres/*.sql sqlite/*.sql
var Files embed.FS
