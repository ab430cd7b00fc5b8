//! An XML tree that is written back as it was read, but for what was changed.

use std::fmt;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub enum Node {
    Element(Element),
    /// Text, a comment or an instruction, still escaped.
    Raw(String),
}

/// With no name, a whole document.
#[derive(Clone, Default)]
pub struct Element {
    pub name: String,
    /// Their values are still escaped.
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
}

/// A name without its prefix.
pub fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl Element {
    /// `None` if the text is not well-formed.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let (mut reader, mut open) = (Reader::from_str(text), vec![Self::default()]);
        loop {
            let start = reader.buffer_position() as usize;
            let node = match reader.read_event().ok()? {
                Event::Eof => return open.pop().filter(|_| open.is_empty()),
                Event::Start(tag) => {
                    open.push(Self::of_tag(&tag).filter(|_| open.len() < MAX_DEPTH)?);
                    continue;
                }
                Event::Empty(tag) => Node::Element(Self::of_tag(&tag)?),
                Event::End(_) => Node::Element(open.pop()?),
                _ => Node::Raw(text.get(start..reader.buffer_position() as usize)?.into()),
            };
            open.last_mut()?.children.push(node);
        }
    }

    fn of_tag(tag: &BytesStart) -> Option<Self> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let attributes =
            tag.attributes().map(|pair| pair.ok().map(|pair| (text(pair.key.as_ref()), text(&pair.value))));
        Some(Self {
            name: text(tag.name().as_ref()),
            attributes: attributes.collect::<Option<_>>()?,
            children: Vec::new(),
        })
    }

    pub fn elements(&mut self) -> impl Iterator<Item = &mut Self> {
        self.children.iter_mut().filter_map(|node| if let Node::Element(element) = node { Some(element) } else { None })
    }

    /// The first element of this local name, at any depth.
    pub fn find(&mut self, name: &str) -> Option<&mut Self> {
        if local(&self.name) == name { Some(self) } else { self.elements().find_map(|element| element.find(name)) }
    }

    /// The value of the attribute or the plain child of this local name. To RDF, the two are the same.
    pub fn field(&mut self, name: &str) -> Option<&mut String> {
        let attributes = self.attributes.iter_mut().map(|(key, value)| (&*key, value));
        let children = self.children.iter_mut().filter_map(|node| match node {
            Node::Element(Self { name, children, .. }) => match &mut children[..] {
                [Node::Raw(text)] => Some((&*name, text)),
                _ => None,
            },
            Node::Raw(_) => None,
        });
        attributes.chain(children).find(|(key, _)| local(key) == name).map(|(_, value)| value)
    }

    /// Drops the attributes and elements of such names, at any depth.
    pub fn remove(&mut self, is_unwanted: &impl Fn(&str) -> bool) {
        self.attributes.retain(|(name, _)| !is_unwanted(name));
        self.children.retain(|node| !matches!(node, Node::Element(element) if is_unwanted(&element.name)));
        self.elements().for_each(|element| element.remove(is_unwanted));
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Element(element) => element.fmt(f),
            Self::Raw(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, attributes, children } = self;
        if name.is_empty() {
            return children.iter().try_for_each(|child| child.fmt(f));
        }
        write!(f, "<{name}")?;
        // They are written between double quotes, whichever they had.
        attributes.iter().try_for_each(|(key, value)| write!(f, " {key}=\"{}\"", value.replace('"', "&quot;")))?;
        if children.is_empty() {
            return f.write_str("/>");
        }
        f.write_str(">")?;
        children.iter().try_for_each(|child| child.fmt(f))?;
        write!(f, "</{name}>")
    }
}
