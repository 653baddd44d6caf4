//! A small inventory MCP server, in two versions with the same tools and the same replies.
//!
//! Version 1 reserves from the lot that expires first. Version 2 has a setting for that, whose default
//! is the cheapest lot. A reply names no lot, so only the state shows which one was taken.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum LotOrder {
    FirstToExpire,
    Cheapest,
}

#[derive(Serialize)]
struct Lot {
    lot: &'static str,
    sku: &'static str,
    expires: &'static str,
    cents: u32,
    available: u64,
}

#[derive(Serialize)]
struct Stock {
    lots: Vec<Lot>,
    reservations: Vec<Value>,
}

impl Stock {
    fn opening() -> Self {
        let lot = |lot, sku, expires, cents, available| Lot { lot, sku, expires, cents, available };
        let lots = vec![
            lot("flour-1", "flour", "2027-11-30", 95, 400),
            lot("sugar-1", "sugar", "2029-06-30", 110, 250),
            lot("yoghurt-early", "yoghurt", "2027-01-12", 70, 60),
            lot("yoghurt-late", "yoghurt", "2027-02-20", 55, 90),
            lot("rice-early", "rice", "2028-03-31", 120, 80),
            lot("rice-late", "rice", "2028-09-30", 135, 200),
            lot("salt-1", "salt", "2031-12-31", 40, 150),
            lot("oats-1", "oats", "2027-10-15", 85, 120),
        ];
        Self { lots, reservations: Vec::new() }
    }
}

pub struct Inventory {
    version: u8,
    order: LotOrder,
    stock: Stock,
}

impl Inventory {
    pub fn new(version: u8) -> Self {
        let order = if version == 1 { LotOrder::FirstToExpire } else { LotOrder::Cheapest };
        Self { version, order, stock: Stock::opening() }
    }

    /// The status and the JSON body for one HTTP request.
    pub fn respond(&mut self, method: &str, path: &str, body: &[u8]) -> (u16, String) {
        match (method, path) {
            ("GET", "/state") => (200, json!(self.stock).to_string()),
            ("GET", "/settings") => (200, json!({"lot_order": self.order}).to_string()),
            ("POST", "/reset") => {
                self.stock = Stock::opening();
                (200, "{}".to_owned())
            }
            ("POST", "/mcp" | "/admin") => match serde_json::from_slice::<Value>(body) {
                Ok(message) if message.get("id").is_none() => (202, String::new()),
                Ok(message) => (200, self.answer(path == "/admin", &message).to_string()),
                Err(_) => (400, "{}".to_owned()),
            },
            (_, "/mcp" | "/admin") => (405, "{}".to_owned()),
            _ => (404, "{}".to_owned()),
        }
    }

    fn answer(&mut self, admin: bool, request: &Value) -> Value {
        let params = &request["params"];
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "inventory", "version": format!("{}.0.0", self.version)},
            }),
            Some("ping") => json!({}),
            Some("tools/list") => json!({"tools": [if admin { set_lot_order() } else { reserve() }]}),
            Some("tools/call") => {
                let done = match (admin, params["name"].as_str()) {
                    (false, Some("reserve")) => self.reserve(&params["arguments"]),
                    (true, Some("set_lot_order")) => self.set_lot_order(&params["arguments"]),
                    _ => Err("there is no such tool"),
                };
                let text = done.as_ref().map_or_else(ToString::to_string, Value::to_string);
                json!({"content": [{"type": "text", "text": text}], "isError": done.is_err()})
            }
            _ => {
                let error = json!({"code": -32601, "message": "Method not found"});
                return json!({"jsonrpc": "2.0", "id": request["id"], "error": error});
            }
        };
        json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
    }

    fn reserve(&mut self, arguments: &Value) -> Result<Value, &'static str> {
        let (order, sku) = (&arguments["order"], &arguments["sku"]);
        let quantity = arguments["quantity"].as_u64().ok_or("the quantity must be a whole number")?;
        let lots = self.stock.lots.iter_mut().filter(|lot| lot.sku == sku && lot.available >= quantity);
        let lot = match self.order {
            LotOrder::FirstToExpire => lots.min_by_key(|lot| lot.expires),
            LotOrder::Cheapest => lots.min_by_key(|lot| lot.cents),
        };
        let lot = lot.ok_or("no lot has that much")?;
        lot.available -= quantity;
        // Like most generated ids, it differs from run to run, which is why the policy ignores it.
        let id = format!("R-{:08x}", rand::random::<u32>());
        self.stock.reservations.push(json!({"id": id, "order": order, "lot": lot.lot, "quantity": quantity}));
        Ok(json!({"reservation": id, "order": order, "quantity": quantity, "status": "reserved"}))
    }

    fn set_lot_order(&mut self, arguments: &Value) -> Result<Value, &'static str> {
        self.order = match arguments["order"].as_str() {
            _ if self.version == 1 => return Err("this version has no such setting"),
            Some("first-to-expire") => LotOrder::FirstToExpire,
            Some("cheapest") => LotOrder::Cheapest,
            _ => return Err("the order is first-to-expire or cheapest"),
        };
        Ok(json!({"lot_order": self.order}))
    }
}

fn reserve() -> Value {
    let properties = json!({"order": {"type": "string"}, "sku": {"type": "string"}, "quantity": {"type": "integer"}});
    writing_tool("reserve", "Reserve stock for an order.", &properties, &["order", "sku", "quantity"])
}

fn set_lot_order() -> Value {
    let properties = json!({"order": {"type": "string", "enum": ["first-to-expire", "cheapest"]}});
    writing_tool("set_lot_order", "Choose which lot a reservation takes first.", &properties, &["order"])
}

fn writing_tool(name: &str, description: &str, properties: &Value, required: &[&str]) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": false, "destructiveHint": false},
    })
}
