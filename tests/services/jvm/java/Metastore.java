import java.io.File;
import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;

/** The Hive Metastore, with the tables that its locks need. */
public class Metastore {
  public static void main(String[] arguments) throws Throwable {
    TxnDbUtil.prepDb(new HiveConf());
    HiveMetaStore.main(arguments);
  }

  /** The metastore makes a directory for each table, and has no driver for S3. */
  public static class ScratchDirectories extends RawLocalFileSystem {
    private URI root;

    @Override
    public void initialize(URI location, Configuration configuration) throws IOException {
      super.initialize(location, configuration);
      root = location.resolve("/");
    }

    @Override
    public URI getUri() {
      return root == null ? super.getUri() : root;
    }

    @Override
    public File pathToFile(Path path) {
      return new File("scratch" + path.toUri().getPath()).getAbsoluteFile();
    }
  }
}
