import Database from "better-sqlite3";
import { describeDurableStore } from "../../store/durable-store.js";
import { startSqlite } from "../../store/sql-backend.js";
import { startNodeSqlite } from "./backend.js";

describeDurableStore("the SQLite store, on node:sqlite", startNodeSqlite);
describeDurableStore("the SQLite store, on better-sqlite3", () => startSqlite(Database));
