import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.inmemory.InMemoryFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.compression.server.CompressionHandler;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Iceberg's reference servlet on loopback; its stock launcher listens on every interface. */
public class RestCatalog {
  /** The arguments are the port, then the catalog's properties as KEY=VALUE. */
  public static void main(String[] arguments) throws Exception {
    Map<String, String> properties = new HashMap<>(Map.of("io-impl", Files.class.getName()));
    for (int i = 1; i < arguments.length; i++) {
      String[] pair = arguments[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    var catalog = new JdbcCatalog();
    catalog.initialize("reference", properties);

    var context = new ServletContextHandler();
    context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
    // By default Jetty refuses names that hold %1F, %25 or %2F.
    context.getServletHandler().setDecodeAmbiguousURIs(true);
    server.getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.UNSAFE);
    server.setHandler(new CompressionHandler(context));
    server.start();
    server.join();
  }

  /** Keeps metadata files outside S3 in memory, as Java's Azure client cannot use Azurite. */
  public static class Files implements FileIO {
    private final FileIO s3 = new S3FileIO();
    private final FileIO memory = new InMemoryFileIO();

    private FileIO of(String location) {
      return location.startsWith("s3") ? s3 : memory;
    }

    @Override
    public void initialize(Map<String, String> properties) {
      s3.initialize(properties);
    }

    @Override
    public InputFile newInputFile(String location) {
      return of(location).newInputFile(location);
    }

    @Override
    public OutputFile newOutputFile(String location) {
      return of(location).newOutputFile(location);
    }

    @Override
    public void deleteFile(String location) {
      of(location).deleteFile(location);
    }
  }
}
