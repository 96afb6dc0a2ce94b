//! The same CDK code in TypeScript and in Python.

use serde_json::Value;

/// A property's dotted path, and its value as the template has it. Null takes the property out.
pub type Override = (String, Value);

/// Names are as TypeScript has them, in the module `ec2`.
pub enum Expression {
    Literal(Value),
    Constant(&'static str, String),
    List(Vec<Expression>),
    Struct { class: &'static str, fields: Vec<(&'static str, Expression)> },
    Call { class: &'static str, method: &'static str, argument: Value, options: Vec<(&'static str, Expression)> },
}

/// The kind of construct that makes a resource. A high-level one wraps the CloudFormation resource.
#[derive(Clone, Copy, PartialEq)]
pub enum Construct {
    HighLevelInstance,
    LowLevelInstance,
    HighLevelOther,
    LowLevelOther,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    TypeScript,
    Python,
}

impl Language {
    /// Each argument on lines of its own, with a comma after it.
    pub fn arguments(self, arguments: &[(&str, Expression)]) -> String {
        arguments.iter().map(|argument| format!("{},\n", self.named(argument))).collect()
    }

    pub fn overrides(self, construct: Construct, overrides: &[Override]) -> String {
        let resource = match (construct, self) {
            (Construct::HighLevelInstance, _) => "instance.instance",
            (Construct::LowLevelInstance, _) => "instance",
            (Construct::HighLevelOther, Self::TypeScript) => "(construct.node.defaultChild as cdk.CfnResource)",
            (Construct::HighLevelOther, Self::Python) => "construct.node.default_child",
            (Construct::LowLevelOther, _) => "construct",
        };
        let end = if self == Self::TypeScript { ";" } else { "" };
        let statement = |(path, value): &Override| {
            let path = self.literal(&path.as_str().into());
            match value {
                Value::Null => format!("{resource}.{}({path}){end}\n", self.name("addPropertyDeletionOverride")),
                _ => format!("{resource}.{}({path}, {}){end}\n", self.name("addPropertyOverride"), self.literal(value)),
            }
        };
        overrides.iter().map(statement).collect()
    }

    fn name(self, camel_case: &str) -> String {
        let snake =
            |c: char| if c.is_ascii_uppercase() { format!("_{}", c.to_ascii_lowercase()) } else { c.to_string() };
        if self == Self::Python { camel_case.chars().map(snake).collect() } else { camel_case.to_owned() }
    }

    fn named(self, (name, value): &(&str, Expression)) -> String {
        format!("{}{}{}", self.name(name), if self == Self::Python { "=" } else { ": " }, self.expression(value))
    }

    fn indented(self, lines: &str) -> String {
        textwrap::indent(lines, if self == Self::Python { "    " } else { "  " })
    }

    fn expression(self, expression: &Expression) -> String {
        match expression {
            Expression::Literal(value) => self.literal(value),
            Expression::Constant(class, name) => format!("ec2.{class}.{name}"),
            Expression::List(items) => {
                let lines: String = items.iter().map(|item| format!("{},\n", self.expression(item))).collect();
                format!("[\n{}]", self.indented(&lines))
            }
            Expression::Struct { class, fields } => match self {
                Self::TypeScript => format!("{{\n{}}}", self.indented(&self.arguments(fields))),
                Self::Python => format!("ec2.{class}(\n{})", self.indented(&self.arguments(fields))),
            },
            Expression::Call { class, method, argument, options } => {
                let start = format!("ec2.{class}.{}({}", self.name(method), self.literal(argument));
                let lines = self.indented(&self.arguments(options));
                match self {
                    _ if options.is_empty() => format!("{start})"),
                    Self::TypeScript => format!("{start}, {{\n{lines}}})"),
                    Self::Python => format!("{start},\n{lines})"),
                }
            }
        }
    }

    /// A JSON string is a string in both languages, so a user's text stays text.
    fn literal(self, value: &Value) -> String {
        match (value, self) {
            (Value::Bool(true), Self::Python) => "True".to_owned(),
            (Value::Bool(false), Self::Python) => "False".to_owned(),
            (Value::Null, Self::Python) => "None".to_owned(),
            (Value::Array(items), _) => {
                format!("[{}]", items.iter().map(|item| self.literal(item)).collect::<Vec<_>>().join(", "))
            }
            (Value::Object(map), _) => {
                let entry =
                    |(key, item): (&String, &Value)| format!("{}: {}", Value::from(key.as_str()), self.literal(item));
                format!("{{{}}}", map.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
            (scalar, _) => scalar.to_string(),
        }
    }
}
